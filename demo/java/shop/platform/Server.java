package shop.platform;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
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
    AtomicInteger number = new AtomicInteger();
    ExecutorService pool =
        Executors.newFixedThreadPool(threads, body -> new Thread(body, name + "-" + number.incrementAndGet()));
    for (int i = 0; i < threads; i++) {
      pool.execute(() -> work(() -> cores * share.getAsDouble() / threads, task));
    }
  }

  private static void work(DoubleSupplier threadCores, Consumer<Random> task) {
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
        budgetNanos -= THREADS.getCurrentThreadCpuTime() - cpuNanos;
      }
    } catch (InterruptedException stop) {
      Thread.currentThread().interrupt();
    }
  }
}
