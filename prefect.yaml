name: retiscreen

definitions:
  one_at_a_time: &one_at_a_time
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    work_pool:
      name: retiscreen

deployments:
  - name: default
    description: Bring this workspace up to date, on a worker that can see its folder.
    entrypoint: flows.train.train_flow
    parameters:
      push: true
    schedules:
      - cron: "0 2 * * 0"
        slug: weekly
    <<: *one_at_a_time

  - name: kubernetes
    description: The same, with training sent to the work pool retiscreen-gpu.
    entrypoint: flows.train.train_flow
    parameters:
      push: true
      train_on: train-stage/gpu
    schedules:
      # `retiscreen serve --gpu-pool` turns this one on, and the other off.
      - cron: "0 2 * * 0"
        slug: weekly
        active: false
    <<: *one_at_a_time

  - name: default
    description: The champion scores what is new under `source`. Add parameters and a schedule to run it unattended.
    entrypoint: flows.score.score_flow
    <<: *one_at_a_time
