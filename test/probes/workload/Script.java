package shop;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Plays the scenes that its arguments name, each as NAME or NAME=NUMBER, and checks their results. */
public class Script {
  private static final long MILLISECOND = 1_000_000;
  private static volatile int sink;

  public static void main(String[] scenes) throws Exception {
    for (int i = 0; i < scenes.length; i++) {
      String[] parts = scenes[i].split("=");
      System.out.println("scene " + i);
      play(parts[0], parts.length > 1 ? Integer.parseInt(parts[1]) : 0);
    }
  }

  private static void play(String scene, int number) throws Exception {
    switch (scene) {
      case "await":
        System.in.read();
        break;
      case "threads":
        inPool(Executors.newFixedThreadPool(4), 4, () -> shop(number));
        break;
      case "virtual":
        Object pool = Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        inPool((ExecutorService) pool, number, () -> {
          for (int i = 0; i < 10; i++) Slow.yielding();
        });
        break;
      case "timed":
        timed();
        break;
      case "overflow":
        for (int i = 0; i < number; i++) check(throwsA(StackOverflowError.class, () -> Slow.bottomless(0)));
        break;
      case "loaders":
        for (String visible : new String[] {"java.", "java.lang.Object"}) {
          check(new Island(visible).define("shop.Slow").getMethod("tiny", int.class).invoke(null, 1).equals(38));
        }
        break;
      case "tiny":
        for (int i = 0; i < number; i++) sink = Slow.tiny(i);
        break;
      case "nested":
        long start = System.nanoTime();
        sink = Slow.manyTiny(number);
        System.out.println("nested took " + (System.nanoTime() - start));
        break;
      case "tinyUntilTold":
        while (System.in.available() == 0) play("tiny", 100_000);
        System.in.read();
        break;
      case "exit":
        Slow.exit();
        break;
      default:
        throw new IllegalArgumentException(scene);
    }
  }

  private static void shop(int rounds) {
    for (int i = 0; i < rounds; i++) {
      Cart cart = new Cart(1);
      check(cart.add(5) == 10 && cart.lazily().getAsInt() == 10 && cart.price() == 7);
      Comparable<Cart> bridged = cart;
      check(bridged.compareTo(cart) == 0 && Cart.countDown(3) == 0 && Cart.fibonacci(5) == 5);
      if (i % 100 != 0) continue;
      check(Cart.parse("4") == 4 && Cart.parse("x") == -1);
      check(throwsA(NumberFormatException.class, () -> Cart.parse("")));
      check(throwsA(IllegalArgumentException.class, () -> new Cart(0)));
      check(throwsA(IllegalStateException.class, () -> new Cart(13)));
    }
  }

  /** Prints how long each call took, as seen from outside it. */
  private static void timed() {
    for (int i = 0; i < 100; i++) {
      long nanos = i < 97 ? MILLISECOND : 20 * MILLISECOND;
      long start = System.nanoTime();
      try {
        Slow.failAfter(nanos);
      } catch (IllegalStateException expected) {
        long middle = System.nanoTime();
        Slow.descend(9, MILLISECOND / 2);
        System.out.println("took " + (middle - start) + " " + (System.nanoTime() - middle));
      }
    }
  }

  private static void inPool(ExecutorService pool, int tasks, Runnable task) throws Exception {
    List<Future<?>> results = new ArrayList<>();
    for (int i = 0; i < tasks; i++) results.add(pool.submit(task));
    pool.shutdown();
    for (Future<?> result : results) result.get();
  }

  private static boolean throwsA(Class<?> kind, Runnable work) {
    try {
      work.run();
      return false;
    } catch (Throwable thrown) {
      return kind.isInstance(thrown);
    }
  }

  private static void check(boolean isRight) {
    if (!isRight) throw new AssertionError("a wrong result");
  }

  /** Sees only some of the boot loader's classes, as an OSGi bundle or a sandbox does. */
  private static final class Island extends ClassLoader {
    private final String visible;

    Island(String visible) {
      super(null);
      this.visible = visible;
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
      if (name.startsWith(visible) || name.endsWith("Exception") || name.endsWith("Throwable")) return Class.forName(name);
      throw new ClassNotFoundException(name);
    }

    Class<?> define(String name) throws IOException {
      try (InputStream file = Script.class.getResourceAsStream("/" + name.replace('.', '/') + ".class")) {
        byte[] bytes = new byte[file.available()];
        new DataInputStream(file).readFully(bytes);
        return defineClass(null, bytes, 0, bytes.length);
      }
    }
  }
}
