import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;

/** Prints the nanoseconds of a plain call, a probed call and a reading of the clock, in each of some threads. */
public class ProbeCost {
  private static final int CALLS = 2000;
  /** Few enough, in all threads together, for the probe to stay within its budget. */
  private static final int ROUNDS = 3000;

  private static volatile long sink;

  static long plain(long value) {
    return value * 31 + 7;
  }

  static long probed(long value) {
    return value * 31 + 7;
  }

  static long plainCalls() {
    long value = 0;
    for (int i = 0; i < CALLS; i++) value = plain(value);
    return value;
  }

  static long callsWithProbe() {
    long value = 0;
    for (int i = 0; i < CALLS; i++) value = probed(value);
    return value;
  }

  static long clockReadings() {
    long value = 0;
    for (int i = 0; i < CALLS; i++) value += System.nanoTime();
    return value;
  }

  static void measure(int rounds) {
    double[][] nanos = new double[3][rounds];
    for (int round = 0; round < rounds; round++) {
      for (int kind = 0; kind < 3; kind++) {
        long start = System.nanoTime();
        sink = kind == 0 ? plainCalls() : kind == 1 ? callsWithProbe() : clockReadings();
        nanos[kind][round] = (System.nanoTime() - start) / (double) CALLS;
      }
      // Leaves the compiler a core.
      if (round < rounds / 10) LockSupport.parkNanos(10_000_000);
    }
    for (double[] each : nanos) Arrays.sort(each);
    System.out.println("medians " + nanos[0][rounds / 2] + " " + nanos[1][rounds / 2] + " " + nanos[2][rounds / 2]);
  }

  public static void main(String[] arguments) {
    int threads = Integer.parseInt(arguments[0]);
    System.out.println("calls " + ROUNDS / threads * threads * CALLS);
    for (int i = 0; i < threads; i++) new Thread(() -> measure(ROUNDS / threads)).start();
  }
}
