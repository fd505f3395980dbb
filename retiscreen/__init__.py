"""The model package. It imports no Prefect, DVC or boto3, so it serves in a notebook or on a bare GPU machine."""

__version__ = "0.5.0"
