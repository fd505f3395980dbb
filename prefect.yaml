name: retiscreen

# Set no concurrency_limit: a lock in the workspace keeps runs apart, and unlike a slot it ends with a killed run.
deployments:
  - name: default
    description: Bring this workspace up to date, on a worker that can see its folder.
    entrypoint: flows.train.train_flow
    parameters:
      push: true
    schedules:
      - cron: "0 2 * * 0"
        slug: weekly
    work_pool:
      name: retiscreen

  - name: kubernetes
    description: The same, with training and scoring sent to the work pool retiscreen-gpu.
    entrypoint: flows.train.train_flow
    parameters:
      push: true
      train_on: train-stage/gpu
      score_there: true
    schedules:
      # `retiscreen serve --gpu-pool` turns this one on, and the other off.
      - cron: "0 2 * * 0"
        slug: weekly
        active: false
    work_pool:
      name: retiscreen

  - name: default
    description: The champion scores what is new under `source`. Add parameters and a schedule to run it unattended.
    entrypoint: flows.score.score_flow
    work_pool:
      name: retiscreen
