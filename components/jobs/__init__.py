"""What the commands do outside a pipeline run: scoring, evaluating, cropping and choosing versions."""
