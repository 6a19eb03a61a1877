import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Like Split, but it asks the kernel for nothing between its methods. They run one loop, so their steps are their true
 * shares. Usage: NoClock CPU_SECONDS
 */
public class NoClock {
    private static final int CYCLES_A_CLOCK_READ = 200;
    private static final long[] STEPS = new long[3];
    static volatile long result;

    static void spin(int method, double steps) {
        long state = result;
        for (int step = (int) steps; step > 0; step--) state = Split.scramble(state);
        result = state;
        STEPS[method] += (int) steps;
    }

    static void first(double steps) {
        spin(0, steps * 0.50);
    }

    static void second(double steps) {
        spin(1, steps * 0.35);
    }

    static void third(double steps) {
        spin(2, steps * 0.15);
    }

    public static void main(String[] args) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        while (clock.getCurrentThreadCpuTime() < end) {
            for (int cycle = 0; cycle < CYCLES_A_CLOCK_READ; cycle++) {
                double steps = ThreadLocalRandom.current().nextDouble(1.5e6, 4.5e6);
                first(steps);
                second(steps);
                third(steps);
            }
        }
        System.out.printf(Locale.ROOT, "{\"NoClock.first\":%d,\"NoClock.second\":%d,\"NoClock.third\":%d}%n",
                STEPS[0], STEPS[1], STEPS[2]);
    }
}
