import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Keeps threads waiting for locks whose holders sleep or compute, and prints how long they waited for each class.
 * Usage: Holders MILLIS [virtual]
 */
public class Holders {
    static class Shelf {}

    static final AtomicLong shelfNanos = new AtomicLong(), lockNanos = new AtomicLong();

    static void spin(long nanos) {
        for (long end = System.nanoTime() + nanos; System.nanoTime() < end; ) Split.inlined(1);
    }

    static void sleepHolding() {
        LockSupport.parkNanos(20_000_000);
    }

    static void computeHolding() {
        spin(4_000_000);
    }

    static void computeOutside() {
        spin(1_000_000);
    }

    static void useMonitor(Object monitor, Runnable work) {
        long start = System.nanoTime();
        synchronized (monitor) {
            shelfNanos.addAndGet(System.nanoTime() - start);
            work.run();
        }
    }

    static void useLock(Lock lock, Runnable work) {
        long start = System.nanoTime();
        lock.lock();
        try {
            lockNanos.addAndGet(System.nanoTime() - start);
            work.run();
        } finally {
            lock.unlock();
        }
    }

    public static void main(String[] args) throws Exception {
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000;
        Runnable[] works = {Holders::sleepHolding, Holders::computeHolding};
        for (Runnable work : works) {
            Object monitor = new Shelf();
            Lock lock = new ReentrantLock();
            for (int i = 0; i < 6; i++) {
                boolean isMonitor = i % 2 == 0;
                Deadlocks.start(args.length > 1 && !isMonitor ? "virtual" : "worker", () -> {
                    while (System.nanoTime() < end) {
                        if (isMonitor) useMonitor(monitor, work);
                        else useLock(lock, work);
                        computeOutside();
                    }
                });
            }
        }
        Thread.sleep(Long.parseLong(args[0]) + 200);
        System.out.printf("{\"Holders$Shelf\":%d,\"java.util.concurrent.locks.ReentrantLock\":%d}%n", shelfNanos.get(), lockNanos.get());
    }
}
