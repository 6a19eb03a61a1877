import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Plays short scenes in the order given. Usage: Scenes NAME[=NUMBER]... A number is mostly CPU ms. */
public class Scenes {
    private static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static volatile Object kept;

    static void repeat(int cpuMillis, Runnable work) {
        long end = CLOCK.getCurrentThreadCpuTime() + cpuMillis * 1_000_000L;
        while (CLOCK.getCurrentThreadCpuTime() < end) work.run();
    }

    static void burn(int cpuMillis) {
        repeat(cpuMillis, () -> Split.inlined(100));
    }

    static void descend(int levels) {
        if (levels > 0) descend(levels - 1);
        else burn(300);
    }

    static void größe\uD835\uDC65(int cpuMillis) {
        burn(cpuMillis);
    }

    static void inThread(String name, Runnable work) throws InterruptedException {
        Thread thread = new Thread(null, work, name, 16 << 20);
        thread.start();
        thread.join();
    }

    static void collectGarbage() {
        List<int[]> live = new ArrayList<>();
        for (int i = 0; i < 300_000; i++) live.add(new int[4]);
        kept = live;
        System.gc();
    }

    static void onVirtualThread() {
        for (int i = 0; i < 10; i++) {
            Split.inlined(500);
            Thread.yield();
        }
    }

    static void virtualThreads(int count) throws Exception {
        ExecutorService executor =
            (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        for (int i = 0; i < count; i++) executor.execute(Scenes::onVirtualThread);
        executor.shutdown();
        executor.awaitTermination(5, TimeUnit.MINUTES);
    }

    static void idleThreads(int count) {
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(() -> { while (true) LockSupport.park(); });
            thread.setDaemon(true);
            thread.start();
        }
    }

    static void interrupted(int cpuMillis) {
        Natives.startInterruptions();
        burn(cpuMillis);
        Natives.stopInterruptions();
    }

    /** Renames this thread, and another that is waiting. */
    static void rename() {
        Thread.currentThread().setName("renamed while running");
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            if (thread.getName().equals("Thread-0")) thread.setName("renamed while idle");
        }
    }

    static void allocateLarge() {
        kept = new byte[(300 << 10) - 16];
    }

    /** Allocates 300 KiB in small objects, and then as much in one. */
    static void alternate() {
        Brief.allocate(300);
        allocateLarge();
    }

    /** Threads of 24 KiB come and go, while a lasting one of another pool allocates far more. */
    static void twoPools(int threads) throws Exception {
        ExecutorService lasting = Executors.newSingleThreadExecutor(work -> new Thread(work, "parallel-1"));
        for (int i = 0; i < threads; i++) {
            inThread("Thread-" + i, () -> Brief.allocate(24));
            lasting.execute(() -> Brief.allocate(600));
        }
        lasting.shutdown();
    }

    static void play(String name, int number) throws Exception {
        switch (name) {
            case "burn": burn(number); break;
            case "deep": inThread("deep", () -> descend(number)); break;
            case "unicode": inThread("worker \uD83D\uDD25 with a long name", () -> größe\uD835\uDC65(number)); break;
            case "rename": rename(); break;
            case "interrupted": interrupted(number); break;
            case "garbage": for (int i = 0; i < number; i++) collectGarbage(); break;
            case "shortThreads": for (int i = 0; i < number; i++) inThread("short", () -> Split.inlined(20)); break;
            case "alternate": for (int i = 0; i < number; i++) alternate(); break;
            case "briefThreads": for (int i = 0; i < number; i++) inThread("brief-" + i, () -> Brief.allocate(200)); break;
            case "twoPools": twoPools(number); break;
            case "tinyThreads": for (int i = 0; i < number; i++) inThread("tiny-" + i, () -> Brief.allocate(1)); break;
            case "idleThreads": idleThreads(number); break;
            case "virtualThreads": virtualThreads(number); break;
            case "native": repeat(number, () -> Natives.spin(100_000)); break;
            case "upcall": Natives.callBack(() -> burn(number)); break;
            case "plainThread": Natives.spinInPlainThread(number); break;
            case "attachedThreads": for (int i = 0; i < number; i++) Natives.callBackInAttachedThread(() -> Brief.allocate(8)); break;
            case "keepAttaching": for (int i = 0; i < number; i++) Natives.keepAttaching(() -> Brief.allocate(2)); break;
            case "stallAttaches": Natives.stallAttaches(number != 0); break;
            case "redefine": Natives.redefine(Split.class, Stress.classFile("Split")); break;
            case "sleep": Thread.sleep(number); break;
            case "await": System.out.println("waiting"); System.in.read(); break;
            case "printCpu": System.out.println("cpu " + Natives.processCpuNanos()); break;
            case "printThreads": System.out.println("threads " + Thread.activeCount()); break;
            case "takeSignal": Natives.takeSignal(number); break;
            case "printSignal": System.out.println("signal " + number + " " + Natives.stillHasSignal(number)); break;
            case "faultInWalk": Natives.breakAsyncGetCallTrace(false); break;
            case "abortInWalk": Natives.breakAsyncGetCallTrace(true); break;
            case "crash": Natives.crash(); break;
            case "exit": System.exit(number); break;
            case "halt": Runtime.getRuntime().halt(number); break;
            default: throw new IllegalArgumentException(name);
        }
    }

    public static void main(String[] args) throws Exception {
        for (String scene : args) {
            String[] parts = scene.split("=");
            play(parts[0], parts.length > 1 ? Integer.parseInt(parts[1]) : 0);
        }
    }
}
