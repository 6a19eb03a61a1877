package java.lang;

/** Measures what a probe costs, by probing nothing. It keeps the least seen, so as not to subtract noise. */
final class FleetflameCost {
  /** Costs are in 1/1024 ns, since they are added up over many calls. */
  static final int FRACTION_BITS = 10;

  /** The id that the measurement counts under. No real method has it. */
  static final int NO_METHOD = 0;

  /** What every call costs. */
  static long counting = 0;

  /** What a timed call costs beyond that. */
  static long timing = 0;

  /** The part of a call's cost that falls between its own two readings of the clock. */
  static long betweenClocksNanos = 0;

  private static final int CALLS = 500;

  private static long leastCounting = Long.MAX_VALUE;
  private static long leastWhole = Long.MAX_VALUE;
  private static long leastBetweenNanos = Long.MAX_VALUE;

  private FleetflameCost() {}

  /** Returns the nanoseconds that a timed call costs. */
  static long measure(int rounds, long[] times) {
    FleetflameProbe.open(NO_METHOD);
    for (int round = 0; round < rounds; round++) {
      FleetflameProbe.takeTimes(NO_METHOD, times);
      leastWhole = Math.min(leastWhole, costOfCall());
      if (FleetflameProbe.takeTimes(NO_METHOD, times)) {
        leastBetweenNanos = Math.min(leastBetweenNanos, times[times.length - 1] / CALLS);
      }
      // Inside a timed call, the same calls are recursive, and only counted.
      Object timer = FleetflameProbe.timer(NO_METHOD);
      long start = FleetflameProbe.start(timer, NO_METHOD);
      leastCounting = Math.min(leastCounting, costOfCall());
      FleetflameProbe.exit(timer, start, NO_METHOD);
    }
    counting = leastCounting;
    timing = Math.max(0, leastWhole - leastCounting);
    if (leastBetweenNanos != Long.MAX_VALUE) betweenClocksNanos = leastBetweenNanos;
    return leastWhole >> FRACTION_BITS;
  }

  private static long costOfCall() {
    long start = System.nanoTime();
    for (int i = 0; i < CALLS; i++) probedNothing();
    return ((System.nanoTime() - start) << FRACTION_BITS) / CALLS;
  }

  private static void probedNothing() {
    Object timer = FleetflameProbe.enter(NO_METHOD);
    FleetflameProbe.exit(timer, FleetflameProbe.start(timer, NO_METHOD), NO_METHOD);
  }
}
