import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Waits in each way at once, beside idle threads, and prints what each method took by its own
 * clock. The methods named stuck… never end, and count until the print.
 * Usage: Waits platform|virtual MILLISECONDS [SLEEPERS]
 */
public class Waits {
    interface Task {
        void run() throws Exception;
    }

    static class Till {}

    private static final int DEPTH = 60;
    private static final Map<String, Long> TRUTH = new ConcurrentHashMap<>();
    private static final Map<String, Long> STUCK_SINCE = new ConcurrentHashMap<>();
    private static final BlockingQueue<Object> POOL = new ArrayBlockingQueue<>(1);
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final ReentrantLock HELD_LOCK = new ReentrantLock();
    private static final Till HELD_MONITOR = new Till();
    private static final List<Future<?>> WORK = new ArrayList<>();
    private static ExecutorService executor;
    private static long deadline;

    static void timed(String method, Task task) throws Exception {
        long start = System.nanoTime();
        task.run();
        TRUTH.merge("Waits." + method, System.nanoTime() - start, Long::sum);
    }

    static void borrow() throws Exception {
        POOL.take();
    }

    static void lock() {
        LOCK.lock();
    }

    static void nap() throws Exception {
        Thread.sleep(70);
    }

    static void read(Socket socket) throws IOException {
        socket.getOutputStream().write(1);
        Stress.check(socket.getInputStream().read() == 1);
    }

    static void awaitFuture() throws Exception {
        executor.submit((Callable<Object>) () -> {
            Thread.sleep(90);
            return null;
        }).get();
    }

    // Before JDK 24 this pins a virtual thread. After the first sleep, its callers are on the heap.
    static void sleepInMonitor() throws Exception {
        Thread.sleep(1);
        synchronized (new Object()) {
            Thread.sleep(110);
        }
    }

    static void stuckOnLock() {
        STUCK_SINCE.put("Waits.stuckOnLock", System.nanoTime());
        HELD_LOCK.lock();
    }

    static void stuckOnMonitor() {
        STUCK_SINCE.put("Waits.stuckOnMonitor", System.nanoTime());
        synchronized (HELD_MONITOR) {
            throw new AssertionError("the monitor is never free");
        }
    }

    static void amongMany(long millis) throws Exception {
        Thread.sleep(millis);
    }

    static void deep(int depth, Task task) throws Exception {
        if (depth == 0) task.run();
        else deep(depth - 1, task);
    }

    static Future<?> submit(Task task) {
        return executor.submit((Callable<Object>) () -> {
            deep(DEPTH, task);
            return null;
        });
    }

    static void repeat(int threads, Task task) {
        for (int i = 0; i < threads; i++) {
            WORK.add(submit(() -> {
                while (System.nanoTime() < deadline) task.run();
            }));
        }
    }

    static Runnable unchecked(Task task) {
        return () -> {
            try {
                task.run();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        };
    }

    static void nextJob(BlockingQueue<Object> jobs) throws Exception {
        jobs.take();
    }

    static Socket slowEcho() throws Exception {
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
        Socket served = server.accept();
        new Thread(unchecked(() -> {
            for (int got; (got = served.getInputStream().read()) >= 0; served.getOutputStream().write(got)) Thread.sleep(80);
        })).start();
        new Thread(unchecked(server::accept), "idle acceptor").start();
        return client;
    }

    public static void main(String[] args) throws Exception {
        boolean isVirtual = args[0].equals("virtual");
        long millis = Long.parseLong(args[1]);
        ThreadFactory factory = Thread::new;
        executor = Executors.newCachedThreadPool();
        if (isVirtual) {
            Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
            factory = (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
            executor = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        }
        Selector selector = Selector.open();
        new Thread(unchecked(selector::select), "idle selector").start();
        Thread worker = factory.newThread(unchecked(() -> nextJob(new LinkedBlockingQueue<>())));
        worker.setName("idle worker");
        worker.start();
        Executors.newFixedThreadPool(1, factory).submit(() -> Thread.currentThread().setName("idle pool"));
        Socket socket = slowEcho();
        POOL.add("connection");
        HELD_LOCK.lock();
        synchronized (HELD_MONITOR) {
            deadline = System.nanoTime() + millis * 1_000_000;
            submit(Waits::stuckOnLock);
            submit(Waits::stuckOnMonitor);
            repeat(4, () -> {
                timed("borrow", Waits::borrow);
                timed("nap", Waits::nap);
                POOL.add("connection");
            });
            repeat(4, () -> {
                timed("lock", Waits::lock);
                timed("nap", Waits::nap);
                LOCK.unlock();
            });
            repeat(1, () -> timed("read", () -> read(socket)));
            repeat(1, () -> timed("awaitFuture", Waits::awaitFuture));
            repeat(1, () -> timed("sleepInMonitor", Waits::sleepInMonitor));
            int sleepers = args.length > 2 ? Integer.parseInt(args[2]) : 0;
            CountDownLatch woken = new CountDownLatch(sleepers);
            for (int i = 0; i < sleepers; i++) {
                factory.newThread(unchecked(() -> {
                    timed("amongMany", () -> amongMany(millis));
                    woken.countDown();
                })).start();
            }
            for (Future<?> work : WORK) work.get();
            woken.await();
            StringJoiner json = new StringJoiner(",", "{", "}");
            TRUTH.forEach((method, nanos) -> json.add("\"" + method + "\":" + nanos));
            STUCK_SINCE.forEach((method, start) -> json.add("\"" + method + "\":" + (System.nanoTime() - start)));
            System.out.println(json);
            System.exit(0);
        }
    }
}
