package fleetflame;

import fleetflame.internal.Agent;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Names work that has no spans, such as a stage of a batch job. Its samples get the name as their endpoint, and it
 * counts as one request of that endpoint. With no Fleetflame agent in the JVM it does nothing.
 *
 * <pre>{@code
 * try (Work work = Work.start("import: parse")) {
 *   if (!parse(file)) work.fail();
 * }
 * }</pre>
 */
public final class Work implements AutoCloseable {
  private static final Work UNRECORDED = new Work(0, 0);

  private final int endpoint;
  private final long context;
  private final long contextBefore;
  private final long startNanos;
  private final Thread thread;
  private volatile boolean hasFailed;
  private boolean isClosed;

  private Work(int endpoint, long context) {
    this.endpoint = endpoint;
    this.context = context;
    this.contextBefore = endpoint == 0 ? 0 : Agent.switchTo(context);
    this.startNanos = System.nanoTime();
    this.thread = endpoint == 0 ? null : Thread.currentThread();
  }

  /**
   * Names what the calling thread does until it calls {@link #close}. Name the kind of work, never one item: a JVM has
   * at most 500 endpoints.
   */
  public static Work start(String name) {
    Objects.requireNonNull(name, "Work needs a name");
    if (!Agent.isOn()) return UNRECORDED;
    int endpoint = Agent.endpoint(name);
    return new Work(endpoint, endpoint);
  }

  /**
   * Like {@link #start}, and gives the work a random trace id. The slowest and the failed ones keep it, so that they can
   * be opened one by one and held against the others. Use it for up to some ten thousands of requests a second.
   */
  public static Work request(String name) {
    Objects.requireNonNull(name, "Work needs a name");
    if (!Agent.isOn()) return UNRECORDED;
    int endpoint = Agent.endpoint(name);
    ThreadLocalRandom random = ThreadLocalRandom.current();
    long opened = Agent.openRequest(random.nextLong(), random.nextLong(), random.nextLong() | 1, false);
    return new Work(endpoint, Agent.namedWork(opened, endpoint));
  }

  /** Counts this work as an error. Any thread may call it, before {@link #close}. */
  public void fail() {
    hasFailed = true;
  }

  /** Returns a task whose samples have this work's name, on whichever thread it runs. */
  public Runnable wrap(Runnable task) {
    if (endpoint == 0) return task;
    return () -> {
      long before = Agent.switchTo(context);
      try {
        task.run();
      } finally {
        Agent.switchTo(before);
      }
    };
  }

  /** Returns a task whose samples have this work's name, on whichever thread it runs. */
  public <T> Callable<T> wrap(Callable<T> task) {
    if (endpoint == 0) return task;
    return () -> {
      long before = Agent.switchTo(context);
      try {
        return task.call();
      } finally {
        Agent.switchTo(before);
      }
    };
  }

  /** Ends the work. Call it on the thread that started it, which then gets back the name that it had before. */
  @Override
  public void close() {
    if (endpoint == 0 || isClosed) return;
    isClosed = true;
    Agent.end(context, endpoint, System.nanoTime() - startNanos, hasFailed);
    if (Thread.currentThread() == thread) Agent.switchTo(contextBefore);
  }
}
