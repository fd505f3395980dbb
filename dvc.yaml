# Stages that are always_changed take seconds: they look at what lies outside the workspace, and change their outputs
# only when it has changed. Outputs persist because each stage clears its own, and never deletes a file of yours.
stages:
  fingerprint:
    cmd: retiscreen stage fingerprint
    always_changed: true
    outs:
      - data/stamps:
          persist: true
    meta:
      format: 3
  download:
    cmd: retiscreen stage download
    always_changed: true
    params: [download]
    deps:
      - data/stamps/download.json
    outs:
      - data/images.csv:
          persist: true
  split:
    cmd: retiscreen stage split
    params: [split]
    deps:
      - data/stamps/split.json
      - data/images.csv
    outs:
      - data/splits.csv:
          persist: true
  preprocess:
    cmd: retiscreen stage preprocess
    params: [preprocess]
    deps:
      - data/stamps/preprocess.json
      - data/splits.csv
    outs:
      - data/crops:
          persist: true
      - data/set_aside:
          persist: true
  train:
    cmd: retiscreen stage train
    params: [train]
    deps:
      - data/stamps/train.json
      - data/crops
    outs:
      - training/network:
          persist: true
      - training/maps:
          persist: true
      - training/curves.csv:
          persist: true
          cache: false
  calibrate:
    cmd: retiscreen stage calibrate
    params: [calibrate]
    deps:
      - data/stamps/calibrate.json
      - data/crops
      - training/network
    outs:
      - model:
          persist: true
      - data/validation_scores.safetensors:
          persist: true
  evaluate:
    cmd: retiscreen stage evaluate
    params: [evaluate]
    deps:
      - data/stamps/evaluate.json
      - data/crops
      - model
      - data/validation_scores.safetensors
    outs:
      - reports/report.html:
          persist: true
      - reports/scores.csv:
          persist: true
      - reports/plots:
          persist: true
          cache: false
      - reports/metrics.json:
          persist: true
          cache: false
    metrics:
      - reports/summary.json:
          persist: true
          cache: false
  promote:
    cmd: retiscreen stage promote
    params: [promote]
    deps:
      - data/stamps/promote.json
      - data/crops
      - model
      - data/validation_scores.safetensors
      - reports/metrics.json
    outs:
      - reports/promotion.json:
          persist: true
          cache: false
      - reports/promotion.html:
          persist: true
  export_masks:
    cmd: retiscreen stage export_masks
    params: [export_masks]
    deps:
      - data/stamps/export_masks.json
      - data/splits.csv
      - model
      - reports/promotion.json
    outs:
      - masks/predictions.csv:
          persist: true
          cache: false
      - masks/exported.txt:
          persist: true
          cache: false
plots:
  - training/curves.csv:
      x: epoch
      y:
        - val_auroc
        - cross_entropy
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
