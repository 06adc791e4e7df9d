apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bars
spec:
  replicas: 2  # To scale, change this and apply the overlay. Never use `kubectl scale`.
  serviceName: bars
  podManagementPolicy: Parallel  # No process can work until all have started.
  selector:
    matchLabels: {app.kubernetes.io/name: bars}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bars}
    spec:
      containers:
        - name: twtick
          args: [run, bars]
          env:
            - name: BARS_PROCESSES
              value: set from replicas
            - name: BYTEWAX_STATEFULSET_NAME
              value: bars
            - name: BYTEWAX_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # In full, since a pod finds that form of its own name without waiting for DNS.
            - name: BARS_ADDRESS
              value: bars-{id}.bars.$(POD_NAMESPACE).svc.cluster.local:2101
          ports:
            # Never probe this port: Bytewax takes any connection for a peer.
            - {name: bytewax, containerPort: 2101}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
  # bars-0 keeps the recovery state of every process, and no change in replicas removes it.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  volumeClaimTemplates:
    - metadata: {name: home}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: bars
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: bars}
  ports:
    - {name: bytewax, port: 2101, targetPort: bytewax}
