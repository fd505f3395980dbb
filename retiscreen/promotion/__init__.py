"""What a model must show to become the champion. Both pipelines are judged by it."""
