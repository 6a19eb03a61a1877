import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** Gives signals known values. Usage: Signals NAME=NUMBER... */
public class Signals {
    static final int LIVE_MIB = 48;
    static volatile Object live;
    static volatile Object garbage;

    /** Keeps 48 MiB alive and makes some 300 MB of garbage a second, with a full collection at each end. */
    static void collect(int millis) throws InterruptedException {
        byte[][] blocks = new byte[LIVE_MIB * 1024][];
        for (int i = 0; i < blocks.length; i++) blocks[i] = new byte[1024 - 16];
        live = blocks;
        System.gc();
        for (long end = System.nanoTime() + millis * 1_000_000L; System.nanoTime() < end; ) {
            for (int i = 0; i < 400; i++) garbage = new byte[1024];
            Thread.sleep(1);
        }
        System.gc();
        Thread.sleep(300);
    }

    static long ownWaitNanos() {
        try {
            return Long.parseLong(new String(Files.readAllBytes(Paths.get("/proc/thread-self/schedstat"))).split(" ")[1]);
        } catch (java.io.IOException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Starts threads that crowd the processors and soon end, and prints how long the kernel says they waited. */
    static void crowd(int count) throws InterruptedException {
        AtomicLong waited = new AtomicLong();
        for (int done = 0; done < count; done += 50) {
            Thread[] threads = new Thread[50];
            long start = System.nanoTime() + 20_000_000;
            for (int i = 0; i < threads.length; i++) {
                threads[i] = new Thread(() -> {
                    LockSupport.parkNanos(start - System.nanoTime());
                    while (System.nanoTime() < start + 60_000_000) Thread.yield();
                    waited.addAndGet(ownWaitNanos());
                });
                threads[i].start();
            }
            for (Thread thread : threads) thread.join();
        }
        System.out.println("waited " + waited);
    }

    /** Starts threads that stay, and wake at the given interval. */
    static void pool(int count, long wakeNanos) {
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(null, () -> {
                for (;;) LockSupport.parkNanos(wakeNanos);
            }, "pool-" + i, 128 << 10);
            thread.setDaemon(true);
            thread.start();
        }
    }

    public static void main(String[] args) throws Exception {
        for (String arg : args) {
            int number = Integer.parseInt(arg.split("=")[1]);
            if (arg.startsWith("collect")) collect(number);
            else if (arg.startsWith("crowd")) crowd(number);
            else if (arg.startsWith("idle")) pool(number, Long.MAX_VALUE);
            else if (arg.startsWith("waking")) pool(number, 5_000_000_000L);
            else Thread.sleep(number);
        }
    }
}
