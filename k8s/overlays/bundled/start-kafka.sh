# Stands in for the image's own start script, which writes to the read-only root.
set -eu
export LOG_DIR=/tmp KAFKA_HEAP_OPTS=-Xmx1g
properties=/etc/twtick/kafka.properties
/opt/kafka/bin/kafka-storage.sh format --ignore-formatted \
    --cluster-id dHd0aWNrLWJ1bmRsZWQtMQ --config $properties
exec /opt/kafka/bin/kafka-server-start.sh $properties
