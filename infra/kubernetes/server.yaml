apiVersion: apps/v1
kind: Deployment
metadata: {name: prefect}
spec:
  selector: {matchLabels: {app: prefect}}
  template:
    metadata: {labels: {app: prefect}}
    spec:
      automountServiceAccountToken: false
      # The service is called prefect, and Kubernetes would set PREFECT_ variables for it.
      enableServiceLinks: false
      containers:
        - name: server
          image: retiscreen
          args: [prefect, server, start, --host, 0.0.0.0]
          env:
            - {name: PREFECT_SERVER_UI_API_URL, value: "http://127.0.0.1:4200/api"}
            - name: PREFECT_SERVER_API_AUTH_STRING
              valueFrom: {secretKeyRef: {name: retiscreen, key: PREFECT_API_AUTH_STRING}}
          ports: [{containerPort: 4200}]
          readinessProbe: {httpGet: {path: /api/health, port: 4200}}
          resources: {requests: {cpu: 500m, memory: 1Gi}}
          volumeMounts: [{name: prefect, mountPath: /home/retiscreen/.prefect}]
      volumes:
        - {name: prefect, persistentVolumeClaim: {claimName: prefect}}
---
apiVersion: v1
kind: Service
metadata: {name: prefect}
spec:
  selector: {app: prefect}
  ports: [{port: 4200}]
