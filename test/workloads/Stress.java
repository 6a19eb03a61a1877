import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntUnaryOperator;

/**
 * Does at once all that makes stack walks dangerous, checks its own results, and exits with every
 * thread still running. Prints how often each thing was done.
 * Usage: Stress MILLISECONDS [PAUSE_MILLISECONDS]. From a second up, it goes on until each was done.
 */
public class Stress {
    interface Task {
        void run() throws Exception;
    }

    /** Loaded again and again, by loaders that are then dropped. */
    public static class Disposable implements IntUnaryOperator {
        private static int triple(int value) {
            return value * 3;
        }

        public int applyAsInt(int count) {
            int sum = 0;
            for (int i = 0; i < count; i++) sum += triple(i) - 3 * i + 1;
            return sum;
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

    static void check(boolean isRight) {
        if (!isRight) throw new AssertionError("wrong result");
    }

    // Each new class also breaks what the compiler assumed about this call.
    static void unloading() throws Exception {
        IntUnaryOperator fresh = (IntUnaryOperator) new Loader().define(DISPOSABLE).getConstructor().newInstance();
        for (int i = 0; i < 100; i++) check(fresh.applyAsInt(1000) == 1000);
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
                    task.run();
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
        if (Integer.parseInt(System.getProperty("java.specification.version").replace("1.", "")) >= 21) {
            start("virtualThreads", pause * 10, () -> Scenes.virtualThreads(2));
            start("virtualContention", pause * 10, () -> ((Thread) Thread.class
                .getMethod("startVirtualThread", Runnable.class).invoke(null, (Runnable) Stress::contention)).join());
        }
        long millis = Long.parseLong(args[0]);
        Thread.sleep(millis);
        while (millis >= 1000 && ROUNDS.values().stream().anyMatch(rounds -> rounds.get() == 0)) Thread.sleep(10);
        System.out.println(ROUNDS);
        System.exit(0);
    }
}
