apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: questdb
spec:
  replicas: 1
  serviceName: questdb
  selector:
    matchLabels: {app.kubernetes.io/name: questdb}
  template:
    metadata:
      labels: {app.kubernetes.io/name: questdb}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: questdb
          image: questdb/questdb:9.3.4
          envFrom:
            - configMapRef: {name: questdb}
            - secretRef: {name: questdb, optional: true}
          ports:
            - {name: http, containerPort: 9000}
            - {name: postgres, containerPort: 8812}
          startupProbe:
            httpGet: {path: /ping, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          livenessProbe:  # Not /ping, which a heavy query can hold up.
            tcpSocket: {port: http}
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/questdb}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 200Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: questdb
spec:
  selector: {app.kubernetes.io/name: questdb}
  ports:
    - {name: http, port: 9000, targetPort: http}
    - {name: postgres, port: 8812, targetPort: postgres}
