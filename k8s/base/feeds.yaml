apiVersion: apps/v1
kind: Deployment
metadata:
  name: feeds
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: feeds}
  template:
    metadata:
      labels: {app.kubernetes.io/name: feeds}
    spec:
      containers:
        - name: twtick
          args: [run, feeds]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
      volumes:
        - name: home
          persistentVolumeClaim: {claimName: feeds}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: feeds
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
