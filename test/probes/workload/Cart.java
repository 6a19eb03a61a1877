package shop;

import java.util.function.IntSupplier;

/** Methods of many shapes, to be probed. */
public class Cart extends Owned implements Comparable<Cart>, Priced {
  private long total;

  public Cart(int owner) {
    super(owner > 0 ? new StringBuilder("owner").append(owner).toString() : null);
    if (owner == 13) throw new IllegalStateException("unlucky");
  }

  public long add(int cents) {
    return add(cents, 1.0);
  }

  long add(long cents, double factor) {
    synchronized (this) {
      for (int i = 0; i < 2; i++) total += (long) (cents * factor);
      return total;
    }
  }

  static int countDown(int from) {
    while (from > 0) from--;
    return from;
  }

  static int parse(String text) {
    try {
      return Integer.parseInt(text);
    } catch (NumberFormatException notNumber) {
      if (text.isEmpty()) throw notNumber;
      return -1;
    }
  }

  static int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
  }

  IntSupplier lazily() {
    return () -> (int) total;
  }

  @Override
  public int compareTo(Cart other) {
    return Long.compare(total, other.total);
  }
}

class Owned {
  Owned(String owner) {
    if (owner == null) throw new IllegalArgumentException("no owner");
  }
}

interface Priced {
  default int price() {
    return 7;
  }
}
