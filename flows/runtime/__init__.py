"""The Prefect server, worker, tasks and logs that flows run on."""
