"""The stages of the pipeline for photographs, one a file."""
