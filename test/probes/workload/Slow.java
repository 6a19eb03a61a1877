package shop;

/** Methods whose time is known. */
public class Slow {
  static void spin(long nanos) {
    for (long start = System.nanoTime(); System.nanoTime() - start < nanos; ) {}
  }

  static void failAfter(long nanos) {
    spin(nanos);
    throw new IllegalStateException();
  }

  static void descend(int depth, long nanos) {
    if (depth > 0) descend(depth - 1, nanos);
    else spin(nanos);
  }

  static void yielding() {
    Thread.yield();
  }

  static int bottomless(int depth) {
    return bottomless(depth + 1) + 1;
  }

  public static int tiny(int value) {
    return value * 31 + 7;
  }

  static int manyTiny(int calls) {
    int value = 0;
    for (int i = 0; i < calls; i++) value = tiny(value);
    return value;
  }

  static void exit() {
    System.exit(0);
  }
}
