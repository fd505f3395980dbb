"""Folders and S3: reading inputs, publishing results, the model registry and Kaggle."""

from components.storage.inputs import Storage

__all__ = ["Storage"]
