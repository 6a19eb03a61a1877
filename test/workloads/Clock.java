/** Reads the clock for so many milliseconds. Compiled code calls the JVM for it without leaving Java. */
public class Clock {
  public static void main(String[] args) {
    long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000;
    while (System.nanoTime() < end) {}
  }
}
