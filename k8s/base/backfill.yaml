apiVersion: apps/v1
kind: Deployment
metadata:
  name: backfill
spec:
  replicas: 1  # It owns the vendor's call budget.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: backfill}
  template:
    metadata:
      labels: {app.kubernetes.io/name: backfill}
    spec:
      containers:
        - name: twtick
          args: [backfill, loop]
          env:  # Without keys it does everything but ask Shioaji for history.
            - name: SHIOAJI_API_KEY
              valueFrom:
                secretKeyRef: {name: twtick-shioaji, key: SHIOAJI_API_KEY, optional: true}
            - name: SHIOAJI_SECRET_KEY
              valueFrom:
                secretKeyRef: {name: twtick-shioaji, key: SHIOAJI_SECRET_KEY, optional: true}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
      volumes:
        - name: home
          persistentVolumeClaim: {claimName: backfill}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: backfill
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 5Gi}}
