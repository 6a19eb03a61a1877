import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.*;

/**
 * Sends three brokers a trickle of events. For a while it also sends broker 2 large records, which their topic makes it
 * compress. The arguments are a broker's address and each broker's settings, and the input is when that starts and ends.
 */
public class Clients {
    static void send(Producer<String, String> producer, String topic, int partition, String value) throws Exception {
        producer.send(new ProducerRecord<>(topic, partition, "key", value)).get();
    }

    public static void main(String[] args) throws Exception {
        for (int i = 1; i < args.length; i++) {
            String[] format = {"format", "--cluster-id", "ZmxlZXRmbGFtZS1iZW5jaA", "--config", args[i]};
            kafka.tools.StorageTool.execute(format, System.err);
        }
        System.out.println("formatted");

        Map<String, Object> settings = Collections.singletonMap("bootstrap.servers", args[0]);
        try (Admin admin = Admin.create(settings)) {
            while (admin.describeCluster().nodes().get().size() < 3) Thread.sleep(100);
            Map<String, String> compressed = new HashMap<>();
            compressed.put("compression.type", "gzip");
            compressed.put("compression.gzip.level", "9");
            NewTopic archive = new NewTopic("archive", Collections.singletonMap(0, Arrays.asList(2))).configs(compressed);
            admin.createTopics(Arrays.asList(new NewTopic("events", 3, (short) 3), archive)).all().get();
        }
        Producer<String, String> producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        for (int partition = 0; partition < 3; partition++) send(producer, "events", partition, "first");
        send(producer, "archive", 0, "first");
        StringBuilder large = new StringBuilder();
        new Random(1).ints(100_000, 'a', 'e').forEach(large::appendCodePoint);
        System.out.println("ready");

        Scanner input = new Scanner(System.in);
        long fromMs = input.nextLong();
        long toMs = input.nextLong();
        for (int turn = 0; ; turn++) {
            send(producer, "events", turn % 3, "event");
            long nowMs = System.currentTimeMillis();
            if (nowMs >= fromMs && nowMs < toMs) send(producer, "archive", 0, large.toString());
            else Thread.sleep(100);
        }
    }
}
