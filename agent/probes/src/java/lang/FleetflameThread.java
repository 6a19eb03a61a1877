package java.lang;

import java.util.Arrays;

/** What the probes know of one thread, virtual or not. */
final class FleetflameThread {
  /** Threads may race for it: sharing a stripe is slower, not wrong. */
  private static int nextStripe;

  final int stripe = nextStripe++;

  /** The probed methods that are being timed on this thread, outermost first. */
  int[] running = new int[4];

  int depth;

  /** What probes have cost this thread, in {@link FleetflameCost}'s unit. Its clock leaves this out. */
  long overhead;

  /** Whether the method is not running already, and there is room to note that it is. */
  boolean mayTime(int method) {
    for (int i = depth - 1; i >= 0; i--) {
      if (running[i] == method) return false;
    }
    return depth < running.length || grow();
  }

  private boolean grow() {
    try {
      running = Arrays.copyOf(running, depth * 2);
      return true;
    } catch (OutOfMemoryError full) {
      return false;
    }
  }
}
