name: retiscreen-oct

deployments:
  - name: default
    description: Bring this OCT workspace up to date, on a worker that can see its folder.
    entrypoint: flows.oct.oct_flow
    work_pool:
      name: retiscreen
