import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import io.questdb.client.Sender;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Properties;
import java.util.UUID;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.state.Stores;

/** The Kafka Streams DSL with Jackson, a cached in-memory window store and no changelog. */
public class KafkaStreamsBars {
    @JsonIgnoreProperties(ignoreUnknown = true)
    public static class Tick {
        public String type, symbol, contract, source, status;
        public long ts_ns, seq, volume, tick_type, rev;
        public Long recv_ns, total_volume;
        public double price;
        public boolean simtrade;
    }

    public static class Bar {
        public String contract;
        public double open, high, low, close, turnover;
        public long volume, tickCount;

        Bar add(Tick tick) {
            if (tickCount++ == 0) open = high = low = tick.price;
            high = Math.max(high, tick.price);
            low = Math.min(low, tick.price);
            close = tick.price;
            contract = tick.contract;
            volume += tick.volume;
            turnover += tick.price * tick.volume;
            return this;
        }
    }

    static <T> Serde<T> json(Class<T> type) {
        ObjectReader reader = new ObjectMapper().readerFor(type);
        ObjectWriter writer = new ObjectMapper().writerFor(type);
        return Serdes.serdeFrom(
            (topic, value) -> {
                try {
                    return value == null ? null : writer.writeValueAsBytes(value);
                } catch (IOException error) {
                    throw new UncheckedIOException(error);
                }
            },
            (topic, bytes) -> {
                try {
                    return bytes == null ? null : reader.<T>readValue(bytes);
                } catch (IOException error) {
                    throw new UncheckedIOException(error);
                }
            });
    }

    static final Sender SENDER = Sender.fromConfig(
        "http::addr=" + System.getenv("QUESTDB_URL").replace("http://", "")
            + ";auto_flush_rows=100000;auto_flush_interval=off;");

    static synchronized void writeTick(String symbol, Tick tick) {
        SENDER.table("ticks").symbol("symbol", symbol).symbol("contract", tick.contract)
            .symbol("source", tick.source).symbol("status", tick.status)
            .boolColumn("simtrade", tick.simtrade).longColumn("seq", tick.seq)
            .doubleColumn("price", tick.price).longColumn("volume", tick.volume)
            .longColumn("tick_type", tick.tick_type).longColumn("rev", tick.rev);
        if (tick.recv_ns != null) SENDER.longColumn("recv_ns", tick.recv_ns);
        if (tick.total_volume != null) SENDER.longColumn("total_volume", tick.total_volume);
        SENDER.at(tick.ts_ns, ChronoUnit.NANOS);
    }

    static synchronized void writeBar(Windowed<String> key, Bar bar) {
        SENDER.table("bars_1m").symbol("symbol", key.key()).symbol("contract", bar.contract)
            .doubleColumn("open", bar.open).doubleColumn("high", bar.high)
            .doubleColumn("low", bar.low).doubleColumn("close", bar.close)
            .longColumn("volume", bar.volume).longColumn("tick_count", bar.tickCount)
            .doubleColumn("vwap", bar.turnover / bar.volume)
            .at(key.window().start(), ChronoUnit.MILLIS);
    }

    static synchronized void flush() {
        SENDER.flush();
    }

    public static void main(String[] arguments) throws InterruptedException {
        Duration minute = Duration.ofMinutes(1), grace = Duration.ofSeconds(2);
        StreamsBuilder builder = new StreamsBuilder();
        builder
            .stream("market.ticks.v1", Consumed.with(Serdes.String(), json(Tick.class))
                .withTimestampExtractor((record, last) -> ((Tick) record.value()).ts_ns / 1_000_000))
            .filter((symbol, message) -> message.type.equals("tick"))
            .peek(KafkaStreamsBars::writeTick)
            .filterNot((symbol, tick) -> tick.simtrade)
            .groupByKey()
            .windowedBy(TimeWindows.ofSizeAndGrace(minute, grace))
            .aggregate(Bar::new, (symbol, tick, bar) -> bar.add(tick),
                Materialized.<String, Bar>as(
                        Stores.inMemoryWindowStore("bars", minute.plus(grace), minute, false))
                    .withValueSerde(json(Bar.class)).withLoggingDisabled())
            .toStream()
            .foreach(KafkaStreamsBars::writeBar);

        Properties settings = new Properties();
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, UUID.randomUUID().toString());
        settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, System.getenv("KAFKA_BOOTSTRAP_SERVERS"));
        settings.put(StreamsConfig.STATE_DIR_CONFIG, arguments[0]);
        settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, 5000);
        new KafkaStreams(builder.build(), settings).start();
        while (true) {
            Thread.sleep(5000);
            flush();
        }
    }
}
