download:
  labels: []                    # Label tables or class folders: each a path, or `path` with details such as `images`. Add new ones at the end.
  corrections: []               # Tables whose grades override the others', or folders of them. The last one wins.
  eyepacs:                      # A folder, zip file or s3:// prefix with Kaggle's files.
  from_kaggle: false            # Fetch the competition into the `eyepacs` folder.
  test_labels:                  # Kaggle's retinopathy_solution.csv, if it is not in the `eyepacs` folder.
  eyepacs_split: official       # `official` is the paper's split. `train_only` needs no test labels and splits the training set.
  max_missing: 0.01             # Stop if more than this share of the listed images has no file.
split:
  val: 0.15                     # Share of patients for validation, where the table gives no split.
  test: 0.15                    # Likewise for the test set.
  seed: 0                       # Another seed splits the patients anew.
preprocess:
  size: 512                     # Side of the square crop, in pixels.
  max_set_aside: 0.05           # Stop if more than this share of the images is unreadable or ungradable.
train:
  model:
    arm: seam_mil               # The rows of the paper's Table 1: `plain`, `patch_mil` or `seam_mil`.
    backbone: resnet50.a1_in1k  # A timm model, or `resnet38`. Maps are best from one without squeeze-excitation or attention.
    weights: pretrained         # `pretrained` (timm's), a weights file, or `scratch`.
    anti_alias: false           # Blur before each strided depthwise convolution, as in MobileNet and EfficientNet, for steadier scores.
    map_stride: 16              # Crop pixels to a cell of the class activation map.
    maps: absolute              # `paper` pools the map by its mean and scales it image by image, which lets it collapse.
    outliner: true              # Give `seam_mil` pixel outlines, from a network trained on lesions drawn onto grade-0 eyes.
    kinds: true                 # Let the outliner tell microaneurysms, haemorrhages, hard and soft exudates apart.
  start_from:                   # A bundle's folder. Training starts from that whole model, whose architecture must be that of `model`.
  device: cuda                  # Where to train.
  processes: 1                  # How many of this machine's GPUs share each batch.
  accumulate: 1                 # Work through each batch in this many parts, to need less memory. BatchNorm sees one part at a time.
  compile: false                # Run the backbone through torch.compile, if one process trains.
  checkpoint_minutes: 10        # Longest time between checkpoints.
  precision: auto               # `auto` is bfloat16 where the hardware has it, or else float16 on a GPU and float32 on a CPU.
  epochs: 20                    # Passes over the training images.
  batch_size: 32                # Images a step.
  optimiser: adamw              # SGD has momentum 0.9. With both, the rate falls polynomially with power 0.9.
  learning_rate: 0.0003         # The backbone's rate.
  head_rate_factor: 4           # New layers learn this many times faster.
  weight_decay: 0.02            # Decoupled under AdamW.
  stabilise: true               # Warm the rate up, clip gradients and keep a running average of the weights.
  equivariance: 1               # Weight of the ER and ECR losses.
  rescale: 0.75                 # Size of the second view.
  ordinal: 1                    # Weight of a side loss on the other steps between grades.
  shift: 0.04                   # Largest random translation, as a share of the side.
  jitter: 0.2                   # Largest random change of brightness and contrast.
  any_camera: true              # Vary each channel's gain and gamma and the sharpness, and allow for each source's own share of disease.
  drawn: 0.35                   # Share of grade-0 training eyes on which a few lesions are drawn, to show the classifier where to look.
  outliner_steps: 20000         # Steps that the outliner trains for. With `start_from`, 0 keeps it as it is.
  seed: 0                       # Fixes the initial weights, the order and the augmentation.
calibrate:
  sensitivity: 0.9              # What the default operating point reaches on validation.
  specificity: 0.95             # What the high-specificity point reaches on validation.
  healthy_marked: 0.1           # Share of grade-0 validation eyes in which the mask threshold may mark over 0.1% of the retina.
evaluate:
  lesions:                      # A lesion folder to score the masks on. It is never trained on.
  resamples: 2000               # Bootstrap resamples of the patients.
  subgroups: [grade, eye, table] # Columns whose groups of 10 patients or more go into metrics.json, and so to git.
promote:
  store:                        # An s3://bucket/prefix or a folder for versions. By default `models` under export_masks.url, or else store/.
  min_auroc: 0.75               # On validation. While it is over 0.5, the 95% interval must also leave out chance.
  min_sensitivity: 0.85         # On validation, at the default operating point.
  min_specificity: 0.3          # Likewise.
  tolerance: 0                  # How far behind the champion a model may be.
  allow_collapsed: false        # Promote a model whose activation map has collapsed.
export_masks:
  split: test                   # Whose masks to write to masks/.
  url:                          # An s3://bucket/prefix or a folder that gets them too, if the model is the champion.
