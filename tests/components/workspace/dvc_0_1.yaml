# The first two stages always run and take seconds: they look at what lies outside the workspace (the installed code,
# the photographs) and change their outputs only when it has changed.
stages:
  fingerprint:
    cmd: retiscreen stage fingerprint
    always_changed: true
    outs:
      - data/stamps:
          persist: true
  download:
    cmd: retiscreen stage download
    always_changed: true
    params: [download]
    deps: [data/stamps/download.json]
    outs:
      - data/images.csv:
          persist: true
  split:
    cmd: retiscreen stage split
    params: [split]
    deps: [data/stamps/split.json, data/images.csv]
    outs: [data/splits.csv]
  preprocess:
    cmd: retiscreen stage preprocess
    params: [preprocess]
    deps: [data/stamps/preprocess.json, data/splits.csv]
    outs:
      - data/crops:
          persist: true
      - data/set_aside
  train:
    cmd: retiscreen stage train
    params: [train]
    deps: [data/stamps/train.json, data/crops]
    outs:
      - training/network
      - training/maps
      - training/curves.csv:
          cache: false
  calibrate:
    cmd: retiscreen stage calibrate
    params: [calibrate]
    deps: [data/stamps/calibrate.json, data/crops, training/network]
    outs: [model]
  evaluate:
    cmd: retiscreen stage evaluate
    params: [evaluate]
    deps: [data/stamps/evaluate.json, data/crops, model]
    outs:
      - reports/report.html
      - reports/scores.csv
      - reports/plots:
          cache: false
    metrics:
      - reports/metrics.json:
          cache: false
  export_masks:
    cmd: retiscreen stage export_masks
    params: [export_masks]
    deps: [data/stamps/export_masks.json, data/splits.csv, model]
    outs:
      - masks/predictions.csv:
          cache: false
          persist: true
      - masks/exported.txt:
          cache: false

plots:
  - training/curves.csv:
      x: epoch
      y: [val_auroc, cross_entropy]
  - reports/plots/roc.csv:
      template: scatter
      x: false_positive_rate
      y: sensitivity
  - reports/plots/precision_recall.csv:
      template: scatter
      x: sensitivity
      y: precision
  - reports/plots/calibration.csv:
      template: scatter
      x: predicted
      y: observed
  - training/maps
