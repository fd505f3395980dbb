"""The stages of the OCT pipeline, one a file."""
