# Makes the pools and the deployments, and runs the stages that need no GPU.
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      containers:
        - name: worker
          image: retiscreen
          # It waits for `retiscreen init /workspace`, which you run in this pod.
          args: [sh, -c, "until test -f params.yaml; do sleep 5; done; exec retiscreen serve --job-template /etc/gpu/gpu-job.json"]
          envFrom: [{secretRef: {name: retiscreen}}]
          env: [{name: PREFECT_API_URL, value: "http://prefect:4200/api"}]
          resources: {requests: {cpu: "8", memory: 16Gi}}
          volumeMounts:
            - {name: workspace, mountPath: /workspace}
            - {name: gpu-job, mountPath: /etc/gpu}
      volumes:
        - {name: workspace, persistentVolumeClaim: {claimName: workspace}}
        - {name: gpu-job, configMap: {name: gpu-job}}
---
# Starts a GPU job for each run of train-stage.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpu-launcher}
spec:
  selector: {matchLabels: {app: gpu-launcher}}
  template:
    metadata: {labels: {app: gpu-launcher}}
    spec:
      serviceAccountName: gpu-launcher
      enableServiceLinks: false
      containers:
        - name: worker
          image: retiscreen
          args: [prefect, worker, start, --pool, retiscreen-gpu, --type, kubernetes, --no-create-pool-if-not-found]
          env:
            - {name: PREFECT_API_URL, value: "http://prefect:4200/api"}
            - name: PREFECT_API_AUTH_STRING
              valueFrom: {secretKeyRef: {name: retiscreen, key: PREFECT_API_AUTH_STRING}}
            # Without these two, the worker would write the password into each job.
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_NAME, value: retiscreen}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_KEY, value: PREFECT_API_AUTH_STRING}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_OBSERVER_NAMESPACES, value: retiscreen}
          resources: {requests: {cpu: 100m, memory: 512Mi}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpu-launcher}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpu-launcher}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, delete, get, list, watch]}
  - {apiGroups: [""], resources: [pods, pods/log], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpu-launcher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpu-launcher}
subjects: [{kind: ServiceAccount, name: gpu-launcher}]
