import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.*;

/** Keeps a broker busy: producers with and without compression and transactions, and groups that read them. */
public class Traffic {
    static final List<String> CODECS = List.of("none", "lz4", "zstd", "gzip");

    static void produce(String broker, String codec) throws InterruptedException {
        boolean isTransactional = codec.equals("lz4");
        Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", broker, "compression.type", codec));
        if (isTransactional) settings.put("transactional.id", "payments");
        Producer<String, String> producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        if (isTransactional) producer.initTransactions();
        Random random = new Random(codec.hashCode());
        while (true) {
            if (isTransactional) producer.beginTransaction();
            for (int count = 1 + random.nextInt(40); count > 0; count--) {
                String event = ("{\"item\":" + random.nextInt(100_000) + "}").repeat(1 + random.nextInt(10));
                producer.send(new ProducerRecord<>("events-" + codec, "user-" + random.nextInt(10_000), event));
            }
            if (isTransactional) producer.commitTransaction();
            else producer.flush();
            Thread.sleep(1);
        }
    }

    static void consume(String broker, String protocol) {
        Map<String, Object> settings = Map.of("bootstrap.servers", broker, "group.id", protocol,
            "group.protocol", protocol, "isolation.level", "read_committed", "auto.commit.interval.ms", 200);
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(CODECS.stream().map(codec -> "events-" + codec).toList());
        while (true) consumer.poll(Duration.ofSeconds(1));
    }

    public static void main(String[] args) {
        // A broker whose clients have died would be recorded as an idle one.
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);
        });
        for (String protocol : List.of("classic", "consumer")) new Thread(() -> consume(args[0], protocol)).start();
        for (String codec : CODECS) {
            new Thread(() -> {
                try {
                    produce(args[0], codec);
                } catch (InterruptedException stopped) {
                    Thread.currentThread().interrupt();
                }
            }).start();
        }
    }
}
