import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Computes, allocates, contends for both kinds of lock, and idles. Its arguments are ignored. */
public class Recorded {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile Object sink;

    static void compute() {
        long value = 1;
        for (long end = System.nanoTime() + 30_000_000; System.nanoTime() < end; ) {
            for (int i = 0; i < 100_000; i++) value = value * 31 + (value >>> 7) + i;
        }
        sink = value;
    }

    static void allocate() {
        for (int i = 0; i < 2000; i++) sink = new int[1000];
    }

    static void round() {
        synchronized (MONITOR) {
            compute();
        }
        allocate();
        LockSupport.parkNanos(15_000_000);
    }

    static void lockedRound() {
        LOCK.lock();
        try {
            compute();
        } finally {
            LOCK.unlock();
        }
        LockSupport.parkNanos(15_000_000);
    }

    public static void main(String[] args) throws InterruptedException {
        Thread[] threads = new Thread[6];
        for (int i = 0; i < threads.length; i++) {
            Runnable work = i % 2 == 0 ? Recorded::round : Recorded::lockedRound;
            threads[i] = new Thread(() -> {
                // Enough rounds for each kind of event, however slow the machine.
                for (int round = 0; round < 6; round++) work.run();
            }, "worker-" + i);
            threads[i].start();
        }
        for (Thread thread : threads) thread.join();
    }
}
