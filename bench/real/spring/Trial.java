package trial;

import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration;
import org.springframework.core.task.AsyncTaskExecutor;
import org.springframework.web.bind.annotation.*;

/** A service with no database, light enough for 2,000 requests a second on one core, which keeps its own counts. */
@SpringBootApplication(exclude = DataSourceAutoConfiguration.class)
@RestController
public class Trial {
    public record Item(long id, String name, double price) {}

    private final Map<String, LongAdder> served = new ConcurrentHashMap<>();
    private final AsyncTaskExecutor executor;

    Trial(AsyncTaskExecutor applicationTaskExecutor) {
        this.executor = applicationTaskExecutor;
    }

    private void count(String endpoint) {
        served.computeIfAbsent(endpoint, name -> new LongAdder()).increment();
    }

    private static double sortPrices(int count) {
        double[] prices = ThreadLocalRandom.current().doubles(count).toArray();
        Arrays.sort(prices);
        return prices[count / 2];
    }

    static double onlyForCart() {
        return sortPrices(1000);
    }

    static double onlyForQuote() {
        return sortPrices(4000);
    }

    @GetMapping("/cart/{id}")
    public Item cart(@PathVariable long id) {
        count("GET /cart/{id}");
        return new Item(id, "cart", onlyForCart());
    }

    @GetMapping("/search")
    public List<Item> search(@RequestParam String q) {
        count("GET /search");
        return IntStream.range(0, 40).mapToObj(id -> new Item(id, q + id, id * 1.5)).toList();
    }

    @GetMapping("/quote")
    public double quote() throws Exception {
        count("GET /quote");
        return CompletableFuture.supplyAsync(Trial::onlyForQuote, executor).get();
    }

    /** Returns how long it took. */
    @GetMapping("/slow")
    public long slow() throws InterruptedException {
        count("GET /slow");
        long startNanos = System.nanoTime();
        while (System.nanoTime() - startNanos < 200_000_000L) sortPrices(1000);
        Thread.sleep(1300);
        return System.nanoTime() - startNanos;
    }

    @GetMapping("/counts")
    public Map<String, LongAdder> counts() {
        count("GET /counts");
        return served;
    }

    public static void main(String[] args) {
        SpringApplication.run(Trial.class, args);
        System.out.println("serving");
    }
}
