apiVersion: v1
kind: Namespace
metadata:
  name: retiscreen
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# The CPU worker and the GPU job both mount it. Its storage class must support flock, as NFS 4 does.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: workspace}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 200Gi}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: prefect}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 10Gi}}
