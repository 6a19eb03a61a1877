package shop;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.Serializable;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;

/** Stays in stacks whose frames are hard to name, until it reads a line. With a number, first unloads so many classes. */
public class Names {
  private static final String SOURCE_MAP = "SMAP\nMade.kt\nKotlin\n*S Kotlin\n*F\n+ 1 Made.kt\nshop/MadeKt\n"
      + "+ 2 Sums.kt\nshop/SumsKt\n*L\n1#1,20:1\n7#2,3:21\n*S KotlinDebug\n*F\n+ 1 Made.kt\nshop/MadeKt\n*L\n12#1:21,3\n*E\n";

  public static void main(String[] args) throws Exception {
    for (int i = 0; args.length > 0 && i < Integer.parseInt(args[0]); i++) {
      if (i % 2 == 0) callEven();
      else callOdd();
      System.gc();
    }
    sleepOnVirtualThread();
    Thread parked = new Thread(Names::park, "parked");
    parked.setDaemon(true);
    parked.start();
    ExecutorService pool = Executors.newFixedThreadPool(1);
    pool.submit(Names::first).get();
    pool.shutdown();
  }

  /** After this, JDK 21 tells agents nothing about some classes, such as those of thread pools. */
  private static void sleepOnVirtualThread() throws Exception {
    try {
      Runnable sleep = () -> LockSupport.parkNanos(1_000_000);
      ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, sleep)).join();
    } catch (NoSuchMethodException beforeJdk21) {
      return;
    }
  }

  private static void park() {
    while (true) LockSupport.park();
  }

  private static void first() {
    Function<Integer, Long> boxing = (Function<Integer, Long> & Serializable) Names::second;
    boxing.apply(1);
  }

  private static long second(int number) {
    Function<Runnable, Names> create = Names::new;
    create.apply(() -> callThrough("shop/OldKt", "", () -> callThrough("shop/NewKt", SOURCE_MAP, Names::spin)));
    return number;
  }

  private Names(Runnable work) {
    work.run();
  }

  private static void spin() {
    System.out.println("spinning");
    try {
      while (System.in.available() == 0) Slow.manyTiny(100_000);
    } catch (IOException failure) {
      throw new AssertionError(failure);
    }
  }

  private static void callEven() {
    callThrough("shop/Even", "", Names::burn);
  }

  private static void callOdd() {
    callThrough("shop/Odds", "", Names::burn);
  }

  private static void burn() {
    ThreadMXBean clock = ManagementFactory.getThreadMXBean();
    for (long end = clock.getCurrentThreadCpuTime() + 8_000_000; clock.getCurrentThreadCpuTime() < end; ) {
      Slow.manyTiny(1000);
    }
  }

  /** Runs `work` from a new class in a new loader. */
  private static void callThrough(String className, String annotationText, Runnable work) {
    try {
      new Loader().define(kotlinClass(className, annotationText)).getMethod("call", Runnable.class).invoke(null, work);
    } catch (IOException | ReflectiveOperationException failure) {
      throw new AssertionError(failure);
    }
  }

  /** A class as Kotlin would write it, whose `call(Runnable)` is on line 22: inlined code, by SOURCE_MAP. */
  private static byte[] kotlinClass(String name, String annotationText) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    writeShorts(out, 0xcafe, 0xbabe, 0, 52, 19);
    String[] texts = {
      name, "java/lang/Object", "java/lang/Runnable", "run", "()V", "call", "(Ljava/lang/Runnable;)V", "Code",
      "LineNumberTable", "SourceFile", "Made.kt", "SourceDebugExtension", annotationText,
    };
    for (String text : texts) {
      out.write(1);
      out.writeUTF(text);
    }
    // Constants 14 to 18: three classes, and Runnable.run.
    out.write(new byte[] {7, 0, 1, 7, 0, 2, 7, 0, 3, 12, 0, 4, 0, 5, 11, 0, 16, 0, 17});
    writeShorts(out, 0x21, 14, 15, 0, 0, 1); // Public, with no interface or field, and one method.
    writeShorts(out, 9, 6, 7, 1, 8, 0, 31, 1, 1, 0, 7); // It is static, and has 7 bytes of code.
    out.write(new byte[] {0x2a, (byte) 0xb9, 0, 18, 1, 0, (byte) 0xb1});
    writeShorts(out, 0, 1, 9, 0, 6, 1, 0, 22); // Its line.
    writeShorts(out, 2, 10, 0, 2, 11, 12, 0, SOURCE_MAP.length()); // The class's file and map.
    out.writeBytes(SOURCE_MAP);
    return bytes.toByteArray();
  }

  private static void writeShorts(DataOutputStream out, int... values) throws IOException {
    for (int value : values) out.writeShort(value);
  }

  private static final class Loader extends ClassLoader {
    Class<?> define(byte[] classFile) {
      return defineClass(null, classFile, 0, classFile.length);
    }
  }
}
