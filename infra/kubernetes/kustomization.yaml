# Everything reads the secret `retiscreen`, which you make: see docs/cluster.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: retiscreen
resources: [storage.yaml, server.yaml, workers.yaml]
images:
  # Where you pushed the image. Name it in gpu-job.json too.
  - {name: retiscreen, newName: retiscreen, newTag: 0.5.0}
configMapGenerator:
  - {name: gpu-job, files: [gpu-job.json]}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/strategy, value: {type: Recreate}}
      - op: add
        path: /spec/template/spec/securityContext
        value: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
      - op: add
        path: /spec/template/spec/containers/0/securityContext
        value: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
