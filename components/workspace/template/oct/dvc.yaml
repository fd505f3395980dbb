# The first stage always runs: it looks at the installed code and the volumes, and changes a stamp only when they have.
stages:
  fingerprint:
    cmd: retiscreen stage fingerprint
    always_changed: true
    outs:
      - data/stamps:
          persist: true
  oct_prepare:
    cmd: retiscreen stage oct_prepare
    params: [oct_prepare]
    deps: [data/stamps/oct_prepare.json]
    outs: [data/scans]
  oct_train:
    cmd: retiscreen stage oct_train
    params: [oct_train]
    deps: [data/stamps/oct_train.json, data/scans]
    outs: [arms, model]
  oct_evaluate:
    cmd: retiscreen stage oct_evaluate
    params: [oct_evaluate]
    # The test volumes are read where they lie, and oct_prepare's stamp follows them.
    deps: [data/stamps/oct_evaluate.json, data/stamps/oct_prepare.json, data/scans, arms, model]
    outs: [reports/report.html]
    metrics:
      - reports/metrics.json:
          cache: false
  oct_export:
    cmd: retiscreen stage oct_export
    params: [oct_export]
    deps: [data/stamps/oct_export.json, data/stamps/oct_prepare.json, data/scans, model]
    outs:
      - masks/predictions.csv:
          cache: false
          persist: true
      - masks/exported.txt:
          cache: false
