package java.lang;

import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;

/** One method's calls, their time, and a histogram of it. Adding to them never waits. */
final class FleetflameCounters {
  /** Sixteen for each power of two, up to 2^46 ns. agent/native/probes/call_windows.h has the bounds. */
  private static final int BUCKETS = 688;

  private static final int NANOS = BUCKETS;
  private static final int CALLS = BUCKETS + 1;
  /** The padding keeps the busiest slots off the cache line of the next stripe's header. */
  private static final int SLOTS = CALLS + 9;

  private static final int STRIPES = Math.min(32, 4 * Integer.highestOneBit(Runtime.getRuntime().availableProcessors()));

  /** Bounds the heap that contended methods take. */
  private static final AtomicInteger SPARE_STRIPES = new AtomicInteger(512);

  private final AtomicInteger contentions = new AtomicInteger();

  /** A power of two of them. A method gets more than one when threads first contend for it. */
  private volatile AtomicLongArray[] stripes = {new AtomicLongArray(SLOTS)};

  void count(int stripe) {
    AtomicLongArray[] all = stripes;
    AtomicLongArray slots = all[stripe & (all.length - 1)];
    long expected = slots.get(CALLS);
    if (slots.getAndIncrement(CALLS) != expected && all.length == 1) spreadOnce();
  }

  void time(int stripe, long elapsedNanos) {
    AtomicLongArray[] all = stripes;
    AtomicLongArray slots = all[stripe & (all.length - 1)];
    long nanos = Math.max(1, elapsedNanos);
    int shift = Math.max(0, 59 - Long.numberOfLeadingZeros(nanos));
    slots.getAndIncrement(Math.min(BUCKETS - 1, 16 * shift + (int) (nanos >> shift)));
    // Second, and never 0: a reader that finds no time may skip the buckets.
    slots.getAndAdd(NANOS, nanos);
  }

  long takeCalls() {
    long calls = 0;
    for (AtomicLongArray slots : stripes) calls += slots.getAndSet(CALLS, 0);
    return calls;
  }

  /** Moves the buckets, then the nanoseconds, to {@code into}. Returns whether there were any. */
  boolean takeTimes(long[] into) {
    boolean found = false;
    for (AtomicLongArray slots : stripes) {
      long nanos = slots.getAndSet(NANOS, 0);
      if (nanos == 0) continue;
      if (!found) Arrays.fill(into, 0);
      found = true;
      into[NANOS] += nanos;
      for (int i = 0; i < BUCKETS; i++) {
        if (slots.get(i) != 0) into[i] += slots.getAndSet(i, 0);
      }
    }
    return found;
  }

  void release() {
    SPARE_STRIPES.addAndGet(stripes.length - 1);
  }

  private void spreadOnce() {
    try {
      if (SPARE_STRIPES.get() < STRIPES || contentions.getAndIncrement() != 0) return;
      AtomicLongArray[] more = Arrays.copyOf(stripes, STRIPES);
      for (int i = 1; i < STRIPES; i++) more[i] = new AtomicLongArray(SLOTS);
      stripes = more;
      SPARE_STRIPES.addAndGet(1 - STRIPES);
    } catch (VirtualMachineError noRoom) {
      // With one stripe the counts are as right, only slower.
    }
  }
}
