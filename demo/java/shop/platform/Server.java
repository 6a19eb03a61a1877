package shop.platform;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.InetSocketAddress;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.DoubleSupplier;

/** Runs pools of threads that each use up to a set share of a core, whatever the machine's speed. */
public final class Server {
  private static final long MIN_BURST_NANOS = TimeUnit.MILLISECONDS.toNanos(8);
  private static final long MAX_BURST_NANOS = TimeUnit.MILLISECONDS.toNanos(200);
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

  private final double cores;
  private final long startMillis = System.currentTimeMillis();

  public Server(double cores) {
    this.cores = cores;
  }

  /** A load that swells and ebbs around {@code share} of this JVM's CPU. */
  public DoubleSupplier traffic(double share) {
    return () -> share * (1 + 0.3 * Math.sin(System.currentTimeMillis() / 25_000.0));
  }

  /** A low load that jumps for 20 seconds in every three minutes, first after half a minute. */
  public DoubleSupplier spikes(double usualShare, double spikeShare) {
    return () -> {
      long second = (System.currentTimeMillis() - startMillis) / 1000 % 180;
      return second >= 30 && second < 50 ? spikeShare : usualShare;
    };
  }

  /** A load that lasts only for the first eight seconds. */
  public DoubleSupplier atStart(double share) {
    return () -> System.currentTimeMillis() - startMillis < 8000 ? share : 0;
  }

  public void startPool(String name, int threads, DoubleSupplier share, Consumer<Random> task) {
    startPool(name, threads, share, task, new AtomicLong());
  }

  /** Serves HTTP on a free port of the loopback address, to shoppers who ask as often as the share of CPU allows. */
  public void serve(Router router, int threads, DoubleSupplier share) {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    HttpServer http;
    try {
      http = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
    AtomicLong workersCpuNanos = new AtomicLong();
    ExecutorService workers = newPool("http-worker", threads);
    http.setExecutor(exchange -> workers.execute(() -> {
      long cpuNanos = THREADS.getCurrentThreadCpuTime();
      exchange.run();
      workersCpuNanos.addAndGet(THREADS.getCurrentThreadCpuTime() - cpuNanos);
    }));
    http.createContext("/", router);
    http.start();
    Shopper shopper = new Shopper(http.getAddress());
    startPool("shopper", threads, share, random -> shopper.ask(router.anyRequest(random)), workersCpuNanos);
  }

  /** The pool also pays for the CPU that others add to {@code owedNanos} on its behalf. */
  private void startPool(String name, int threads, DoubleSupplier share, Consumer<Random> task, AtomicLong owedNanos) {
    ExecutorService pool = newPool(name, threads);
    for (int i = 0; i < threads; i++) {
      pool.execute(() -> work(() -> cores * share.getAsDouble() / threads, task, owedNanos));
    }
  }

  private static ExecutorService newPool(String name, int threads) {
    AtomicInteger number = new AtomicInteger();
    return Executors.newFixedThreadPool(threads, body -> new Thread(body, name + "-" + number.incrementAndGet()));
  }

  private static void work(DoubleSupplier threadCores, Consumer<Random> task, AtomicLong owedNanos) {
    Random random = ThreadLocalRandom.current();
    double budgetNanos = 0;
    try {
      for (long lastNanos = System.nanoTime(); ; Thread.sleep(50 + random.nextInt(100))) {
        long nowNanos = System.nanoTime();
        budgetNanos = Math.min(budgetNanos + (nowNanos - lastNanos) * threadCores.getAsDouble(), MAX_BURST_NANOS);
        lastNanos = nowNanos;
        if (budgetNanos < MIN_BURST_NANOS) continue;
        // CPU time, not elapsed time: on a busy machine there must still be enough samples to compare.
        long cpuNanos = THREADS.getCurrentThreadCpuTime();
        while (System.nanoTime() - nowNanos < budgetNanos) task.accept(random);
        budgetNanos -= THREADS.getCurrentThreadCpuTime() - cpuNanos + owedNanos.getAndSet(0);
      }
    } catch (InterruptedException stop) {
      Thread.currentThread().interrupt();
    }
  }
}
