package java.lang;

import java.util.Arrays;

/**
 * What probed methods call. It is in java.lang because that is the one package which every class
 * loader must leave to the boot loader, and every module can read.
 */
public final class FleetflameProbe {
  private static final ThreadLocal<FleetflameThread> THREADS = new ThreadLocal<>();

  /** By method id. Null where no probe is in, so that code left over from one does nothing. */
  private static volatile FleetflameCounters[] counters = new FleetflameCounters[64];

  private FleetflameProbe() {}

  /** Counts a call. Returns what {@link #timer} does. */
  public static Object enter(int method) {
    FleetflameCounters of = counters[method];
    if (of == null) return null;
    FleetflameThread thread = currentThread();
    of.count(thread == null ? 0 : thread.stripe);
    if (thread == null) return null;
    thread.overhead += FleetflameCost.counting;
    return thread.mayTime(method) ? thread : null;
  }

  /** The thread's state, or null in a recursive call, whose time its outermost call has. */
  public static Object timer(int method) {
    FleetflameThread thread = currentThread();
    return thread != null && thread.mayTime(method) ? thread : null;
  }

  public static long start(Object timer, int method) {
    if (timer == null) return 0;
    FleetflameThread thread = (FleetflameThread) timer;
    long start = System.nanoTime() - (thread.overhead >> FleetflameCost.FRACTION_BITS);
    // Last, and with no call after it: a stack overflow must not leave the method marked as running.
    thread.running[thread.depth++] = method;
    return start;
  }

  /** Does nothing the second time, as when the stack overflows here and the handler tries again. */
  public static void exit(Object timer, long start, int method) {
    if (timer == null) return;
    FleetflameThread thread = (FleetflameThread) timer;
    int depth = thread.depth - 1;
    while (depth >= 0 && thread.running[depth] != method) depth--;
    if (depth < 0) return;
    thread.depth = depth;
    try {
      long end = System.nanoTime() - (thread.overhead >> FleetflameCost.FRACTION_BITS);
      thread.overhead += FleetflameCost.timing;
      long own = method == FleetflameCost.NO_METHOD ? 0 : FleetflameCost.betweenClocksNanos;
      FleetflameCounters of = counters[method];
      if (of != null) of.time(thread.stripe, end - start - own);
    } catch (StackOverflowError noRoom) {
      // The method's own result stands; this call is counted but not timed.
    }
  }

  private static FleetflameThread currentThread() {
    try {
      FleetflameThread thread = THREADS.get();
      if (thread == null) THREADS.set(thread = new FleetflameThread());
      return thread;
    } catch (OutOfMemoryError | UnsupportedOperationException noState) {
      // JDK 19 and 20 let a thread opt out of thread-local variables.
      return null;
    }
  }

  // The agent calls the rest, through JNI.

  static synchronized void open(int method) {
    FleetflameCounters[] all = counters;
    if (method >= all.length) all = Arrays.copyOf(all, method * 2);
    if (all[method] == null) all[method] = new FleetflameCounters();
    counters = all;
  }

  static synchronized void close(int method) {
    if (method >= counters.length || counters[method] == null) return;
    counters[method].release();
    counters[method] = null;
  }

  static long takeCalls(int method) {
    FleetflameCounters[] all = counters;
    return method < all.length && all[method] != null ? all[method].takeCalls() : 0;
  }

  static boolean takeTimes(int method, long[] into) {
    FleetflameCounters[] all = counters;
    return method < all.length && all[method] != null && all[method].takeTimes(into);
  }
}
