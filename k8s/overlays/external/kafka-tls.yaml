# Files for the KAFKA_SSL_*_LOCATION settings, if the broker needs any.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: twtick
          volumeMounts:
            - {name: kafka-tls, mountPath: /etc/twtick/kafka, readOnly: true}
      volumes:
        - name: kafka-tls
          secret: {secretName: twtick-kafka-tls, optional: true, defaultMode: 0440}
