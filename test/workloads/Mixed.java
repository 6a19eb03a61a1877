import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

/**
 * Sleeps, computes, blocks, contends and allocates, all at once and beside idle pools. Prints what
 * each method really took, as {"TYPE METHOD_OR_LOCK": amount}. It starts when a line is typed.
 * Usage: Mixed PHASE_MILLISECONDS BYTES_A_SAMPLE
 */
public class Mixed {
    interface Task {
        void run() throws Exception;
    }

    static class Till {}

    private static final int SAMPLES = 2200;
    private static final com.sun.management.ThreadMXBean THREADS =
        (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final Map<String, Long> TRUTH = new ConcurrentHashMap<>();
    private static final List<Thread> WORKERS = new ArrayList<>();
    private static final Till TILL = new Till();
    private static final CountDownLatch GO = new CountDownLatch(1);
    private static int millis;
    static volatile Object kept;

    // These two leave the same last Java frame at the same address, and must still be told apart.
    static void nap() throws Exception {
        Thread.sleep(millis * 3 / 2);
    }

    static void doze() throws Exception {
        Thread.sleep(millis);
    }

    static void compute() {
        for (long end = System.nanoTime() + millis * 1_000_000L; System.nanoTime() < end; ) Split.inlined(20);
    }

    static void poll() {
        Stress.check(Natives.poll(millis));
    }

    // Once the queue of a listener is full, a connect waits. On JDK 8 and 11, signals make that endless.
    static void connect() throws Exception {
        List<Socket> queued = new ArrayList<>();
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            while (queued.size() < 10) {
                queued.add(new Socket());
                queued.get(queued.size() - 1).connect(server.getLocalSocketAddress(), millis);
            }
            throw new AssertionError("no connect timed out");
        } catch (SocketTimeoutException expected) {
            for (Socket socket : queued) socket.close();
        }
    }

    static void accept() throws Exception {
        long start = System.nanoTime();
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            server.setSoTimeout(millis);
            server.accept();
        } catch (SocketTimeoutException expected) {
            Stress.check(System.nanoTime() - start > (millis - 2) * 1_000_000L);
        }
    }

    static void awaitMonitor() throws Exception {
        long start = System.nanoTime();
        long waited;
        synchronized (TILL) {
            waited = System.nanoTime() - start;
            Thread.sleep(millis / 10);
        }
        TRUTH.merge("lock Mixed$Till", waited, Long::sum);
    }

    static void awaitLock(Lock lock, Class<?> type) throws Exception {
        long start = System.nanoTime();
        lock.lock();
        long waited = System.nanoTime() - start;
        Thread.sleep(millis / 10);
        lock.unlock();
        TRUTH.merge("lock " + type.getName(), waited, Long::sum);
    }

    static void small(long bytes) {
        for (long i = bytes / 64; i > 0; i--) kept = new long[6];
    }

    static void medium(int sampleBytes) {
        for (int i = SAMPLES * 8 / 5; i > 0; i--) kept = new int[sampleBytes / 4];
    }

    static void large(int sampleBytes) {
        for (int i = SAMPLES; i > 0; i--) kept = new byte[sampleBytes * 4];
    }

    static void timed(String method, Task task) throws Exception {
        long start = System.nanoTime();
        task.run();
        TRUTH.merge("wall Mixed." + method, System.nanoTime() - start, Long::sum);
    }

    static void weighed(String method, Task task) throws Exception {
        long id = Thread.currentThread().getId();
        long before = THREADS.getThreadAllocatedBytes(id);
        task.run();
        TRUTH.put("alloc Mixed." + method, THREADS.getThreadAllocatedBytes(id) - before);
    }

    static Thread thread(String name, Task task) {
        Thread thread = new Thread(() -> {
            try {
                task.run();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        }, name);
        thread.start();
        return thread;
    }

    static void work(String name, int threads, int rounds, Task task) {
        for (int i = 0; i < threads; i++) {
            WORKERS.add(thread(name, () -> {
                GO.await();
                for (int round = 0; round < rounds; round++) task.run();
            }));
        }
    }

    static void idle() {
        ((ThreadPoolExecutor) Executors.newFixedThreadPool(4)).prestartAllCoreThreads();
        Executors.newScheduledThreadPool(1).scheduleAtFixedRate(() -> {}, 0, 50, TimeUnit.MILLISECONDS);
        thread("idle", () -> {
            for (Object bell = new Object(); ; ) {
                new Semaphore(0).tryAcquire(100, TimeUnit.MILLISECONDS);
                new CountDownLatch(1).await(100, TimeUnit.MILLISECONDS);
                synchronized (bell) {
                    bell.wait(100);
                }
            }
        });
    }

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(3);
        });
        millis = Integer.parseInt(args[0]);
        int sampleBytes = Integer.parseInt(args[1]);
        idle();
        work("sleeper", 2, 1, () -> {
            timed("nap", Mixed::nap);
            timed("doze", Mixed::doze);
        });
        work("computer", 1, 1, () -> {
            timed("poll", Mixed::poll);
            for (int i = 0; i < 2; i++) timed("compute", Mixed::compute);
        });
        work("caller", 2, 1, () -> {
            timed("connect", Mixed::connect);
            timed("accept", Mixed::accept);
            timed("poll", Mixed::poll);
        });
        Lock plain = new ReentrantLock();
        Lock writing = new ReentrantReadWriteLock().writeLock();
        Lock stamped = new StampedLock().asWriteLock();
        work("cashier", 4, 6, Mixed::awaitMonitor);
        work("locker", 4, 6, () -> awaitLock(plain, ReentrantLock.class));
        work("writer", 4, 6, () -> awaitLock(writing, ReentrantReadWriteLock.class));
        work("stamper", 4, 6, () -> awaitLock(stamped, StampedLock.class));
        work("allocator", 1, 1, () -> {
            weighed("small", () -> small((long) SAMPLES * sampleBytes));
            weighed("medium", () -> medium(sampleBytes));
            weighed("large", () -> large(sampleBytes));
        });
        System.out.println("waiting");
        System.in.read();
        GO.countDown();
        for (Thread worker : WORKERS) worker.join();
        StringJoiner json = new StringJoiner(",", "{", "}");
        TRUTH.forEach((key, amount) -> json.add("\"" + key + "\":" + amount));
        System.out.println(json);
        System.exit(0);
    }
}
