"""The training loop, checkpoints and several processes, for any network."""
