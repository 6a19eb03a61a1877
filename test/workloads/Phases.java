import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.StringJoiner;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.IntConsumer;

/** Alternates between methods for a while, and prints the CPU that each really took. */
final class Phases {
    private static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();

    private static final class Phase {
        String method;
        double aim;
        IntConsumer work;
        long nanos;
        long repeats;
    }

    private final List<Phase> phases = new ArrayList<>();

    /** `work` takes a number of repeats, each of a few microseconds at most. */
    Phases add(String method, double aim, IntConsumer work) {
        Phase phase = new Phase();
        phase.method = method;
        phase.aim = aim;
        phase.work = work;
        phases.add(phase);
        return this;
    }

    /** Runs for this much of the thread's own CPU, so a busy machine gives as many samples. */
    void run(String cpuSeconds) {
        long now = CLOCK.getCurrentThreadCpuTime();
        long end = now + (long) (Double.parseDouble(cpuSeconds) * 1e9);
        while (now < end) {
            // Random lengths keep the phases out of step with any timer.
            double cycleNanos = ThreadLocalRandom.current().nextDouble(3e6, 9e6);
            for (Phase phase : phases) {
                int repeats = 1 + (int) (cycleNanos * phase.aim * phase.repeats / (phase.nanos + 1));
                long start = now;
                phase.work.accept(repeats);
                now = CLOCK.getCurrentThreadCpuTime();
                phase.nanos += now - start;
                phase.repeats += repeats;
            }
        }
        StringJoiner json = new StringJoiner(",", "{", "}");
        for (Phase phase : phases) {
            json.add(String.format(Locale.ROOT, "\"%s\":%d", phase.method, phase.nanos));
        }
        System.out.println(json);
    }
}
