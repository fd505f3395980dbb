# How each profile differs from the defaults in retiscreen/settings.py.
default: {}

paper:
  train.model.backbone: resnet38
  train.model.map_stride: 8
  train.model.maps: paper
  train.model.outliner: false
  train.epochs: 100
  train.batch_size: 3
  train.optimiser: sgd
  train.learning_rate: 0.001
  train.head_rate_factor: 10
  train.weight_decay: 0.0005
  train.stabilise: false
  train.rescale: 0.4
  train.ordinal: 0
  train.shift: 0.2

cpu:
  train.model.backbone: tf_mobilenetv3_large_minimal_100.in1k
  train.device: cpu
  train.epochs: 8
  train.batch_size: 8
  train.learning_rate: 0.0005
  train.outliner_steps: 1600
