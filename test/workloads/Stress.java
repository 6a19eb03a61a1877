import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntUnaryOperator;
import java.util.zip.Deflater;

/**
 * Does at once all that makes stack walks dangerous, checks its own results, and exits with every
 * thread still running. Prints how often each thing was done. With the Java API on its class path,
 * each round is named work. It never deadlocks.
 * Usage: Stress MILLISECONDS [PAUSE_MILLISECONDS]. From a second up, it goes on until each was done.
 * With -DawaitsInput=true, it also goes on after printing, until it has read a line.
 */
public class Stress {
    interface Task {
        void run() throws Exception;
    }

    /** Loaded again and again, by loaders that are then dropped. */
    public static class Disposable implements IntUnaryOperator, java.util.function.Supplier<Object> {
        private static int triple(int value) {
            return value * 3;
        }

        public int applyAsInt(int count) {
            int sum = 0;
            for (int i = 0; i < count; i++) sum += triple(i) - 3 * i + 1;
            return sum;
        }

        /** What it makes outlives its class. */
        public Object get() {
            return new Object[] {new int[2048], ByteBuffer.allocateDirect(16 << 10), new IllegalStateException().getMessage()};
        }
    }

    /** Redefined while it runs, which also deoptimizes its callers. */
    static class Changing {
        static int count(int limit) {
            int sum = 0;
            for (int i = 0; i < limit; i++) sum += Integer.toString(i).isEmpty() ? 0 : 1;
            return sum;
        }

        static String version() {
            return "version A";
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] classFile) {
            return defineClass(null, classFile, 0, classFile.length);
        }
    }

    private static final byte[] DISPOSABLE = classFile("Stress$Disposable");
    private static final byte[] CHANGING = classFile("Stress$Changing");
    private static final Map<String, AtomicLong> ROUNDS = new TreeMap<>();
    private static final Object[] SOMETIMES_NULL = new Object[4096];
    private static final Lock LOCK = new ReentrantLock();
    private static final Object[] RETAINED = new Object[256];
    private static final String PASSING_LIBRARY = Stress.class.getResource("libpassing.so").getPath();
    private static final Method START_WORK = findStartWork();
    static int guardedByMonitor;
    static int guardedByLock;
    static volatile Object kept;

    static byte[] classFile(String name) {
        try (InputStream in = Stress.class.getResourceAsStream(name + ".class")) {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            for (int next = in.read(); next >= 0; next = in.read()) bytes.write(next);
            return bytes.toByteArray();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static Method findStartWork() {
        try {
            return Class.forName("fleetflame.Work").getMethod("start", String.class);
        } catch (ReflectiveOperationException notOnTheClassPath) {
            return null;
        }
    }

    static void asWork(String name, Task task) throws Exception {
        try (AutoCloseable work = START_WORK == null ? null : (AutoCloseable) START_WORK.invoke(null, name)) {
            task.run();
        }
    }

    static void check(boolean isRight) {
        if (!isRight) throw new AssertionError("wrong result");
    }

    // Each new class also breaks what the compiler assumed about this call.
    static void unloading() throws Exception {
        IntUnaryOperator fresh = (IntUnaryOperator) new Loader().define(DISPOSABLE).getConstructor().newInstance();
        for (int i = 0; i < 100; i++) check(fresh.applyAsInt(1000) == 1000);
        RETAINED[fresh.hashCode() % RETAINED.length] = ((java.util.function.Supplier<?>) fresh).get();
    }

    static void collection() throws InterruptedException {
        for (int i = 0; i < 20_000; i++) kept = new Object[64];
        System.gc();
        Thread.sleep(300);
    }

    static void redefinition() throws Exception {
        int letter = new String(CHANGING, "ISO-8859-1").indexOf("version ") + 8;
        CHANGING[letter] ^= 'A' ^ 'B';
        Natives.redefine(Changing.class, CHANGING);
        Thread.sleep(100);
    }

    static void threadChurn() throws InterruptedException {
        Thread thread = new Thread(() -> check(Changing.count(2000) == 2000));
        thread.start();
        thread.join();
    }

    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    static void stackOverflow() {
        try {
            check(overflow(0) < 0);
        } catch (StackOverflowError expected) {
            kept = expected;
        }
    }

    // Nulls are rare enough that compiled code leaves them to SIGSEGV.
    static void nullChecks() {
        int nulls = 0;
        for (Object each : SOMETIMES_NULL) {
            try {
                kept = each.getClass();
            } catch (NullPointerException expected) {
                nulls++;
            }
        }
        check(nulls == 1);
    }

    static void nativeCalls() {
        Natives.callBack(() -> Natives.callBack(() -> check(Natives.spin(1000) == Natives.spin(1000))));
    }

    static void exceptions() {
        for (int i = 0; i < 1000; i++) check(new IllegalStateException().getStackTrace()[0].getMethodName().equals("exceptions"));
        check(Throwing.overflow() == 1);
    }

    static void nativeMemory() {
        new Deflater().end();
        Natives.allocate(1 << 20, false);
        Natives.loadAndUnload(PASSING_LIBRARY);
    }

    static Thread startVirtual(Task task) throws Exception {
        Runnable named = () -> {
            try {
                asWork("virtual", task);
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        };
        return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, named);
    }

    // They leave their carriers in each way, and go on with some of their frames still on the heap.
    static void virtualWaits() throws Exception {
        Thread[] threads = new Thread[50];
        for (int i = 0; i < threads.length; i++) {
            long millis = i;
            threads[i] = startVirtual(() -> {
                Thread.sleep(millis);
                contention();
                LockSupport.parkNanos(millis * 1_000_000);
                kept = new IllegalStateException();
                new Deflater().end();
            });
        }
        for (Thread thread : threads) thread.join();
    }

    // Each takes the locks in the other's order, but lets go of one before it takes the next.
    static void handOver(Object first, Object second) throws InterruptedException {
        synchronized (first) {
            Thread.sleep(5);
        }
        synchronized (second) {
            Thread.sleep(5);
        }
    }

    static void contention() {
        synchronized (SOMETIMES_NULL) {
            int before = guardedByMonitor++;
            Thread.yield();
            check(guardedByMonitor == before + 1);
        }
        LOCK.lock();
        try {
            int before = guardedByLock++;
            Thread.yield();
            check(guardedByLock == before + 1);
        } finally {
            LOCK.unlock();
        }
    }

    static void start(String name, long pauseMillis, Task task) {
        AtomicLong rounds = new AtomicLong();
        ROUNDS.put(name, rounds);
        new Thread(null, () -> {
            try {
                for (; ; rounds.incrementAndGet()) {
                    asWork(name, task);
                    if (pauseMillis > 0) Thread.sleep(pauseMillis);
                }
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        }, name, 512 << 10).start();
    }

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(3);
        });
        long pause = args.length > 1 ? Long.parseLong(args[1]) : 0;
        java.util.Arrays.fill(SOMETIMES_NULL, 1, SOMETIMES_NULL.length, "");
        // Its JVMTI environment is made first: on JDK 21, making one during an attach can crash. See docs/sampler.md.
        Natives.redefine(Changing.class, CHANGING);
        System.out.println("started");
        start("unloading", pause, Stress::unloading);
        start("collection", pause * 100, Stress::collection);
        start("redefinition", pause * 100, Stress::redefinition);
        start("deoptimization", pause, () -> check(Changing.count(20_000) == 20_000));
        start("threadChurn", pause, Stress::threadChurn);
        start("stackOverflow", pause, Stress::stackOverflow);
        start("nullChecks", pause, Stress::nullChecks);
        start("nativeCalls", pause, Stress::nativeCalls);
        for (int i = 0; i < 2; i++) start("contention" + i, pause, Stress::contention);
        start("exceptions", pause + 5, Stress::exceptions);
        start("nativeMemory", pause, Stress::nativeMemory);
        start("badMoments", pause + 200, Natives::allocateAtBadMoments);
        start("handOver0", pause, () -> handOver(RETAINED, LOCK));
        start("handOver1", pause, () -> handOver(LOCK, RETAINED));
        if (Integer.parseInt(System.getProperty("java.specification.version").replace("1.", "")) >= 21) {
            start("virtualThreads", pause * 10, () -> Scenes.virtualThreads(2));
            start("virtualContention", pause * 10, () -> startVirtual(Stress::contention).join());
            start("virtualWaits", pause * 10, Stress::virtualWaits);
        }
        long millis = Long.parseLong(args[0]);
        Thread.sleep(millis);
        while (millis >= 1000 && ROUNDS.values().stream().anyMatch(rounds -> rounds.get() == 0)) Thread.sleep(10);
        System.out.println(ROUNDS);
        if (Boolean.getBoolean("awaitsInput")) System.in.read();
        System.exit(0);
    }
}
