name: retiscreen

deployments:
  - name: default
    description: Bring this workspace up to date, on a worker that can see its folder.
    entrypoint: flows.train.train_flow
    work_pool:
      name: retiscreen
