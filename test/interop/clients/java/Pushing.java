import io.pyroscope.PyroscopeAsyncProfiler;
import io.pyroscope.javaagent.EventType;
import io.pyroscope.javaagent.PyroscopeAgent;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.config.ProfilerType;
import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;
import java.lang.management.ManagementFactory;

/** Uses two seconds of CPU under Pyroscope's agent, allocates if that is profiled, and waits for its input to close. */
public class Pushing {
    static volatile long result;
    static volatile byte[] garbage;

    static void spin() {
        long endNanos = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + 2_000_000_000L;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < endNanos) {
            for (int step = 0; step < 1_000_000; step++) result = result * 31 + step;
        }
    }

    /** 200 MB, spread over several uploads: the agent stops its profiler for each, and would miss a burst. */
    static void allocate() throws InterruptedException {
        for (int round = 0; round < 200; round++) {
            for (int count = 0; count < 100; count++) garbage = new byte[10_000];
            Thread.sleep(20);
        }
    }

    /** As Pyroscope's span processor does. */
    static void startSpan() {
        long name = Pyroscope.LabelsWrapper.registerConstant("GET /cart");
        PyroscopeAsyncProfiler.getAsyncProfiler().setTracingContext(0xf0f067aa0ba902b7L, name);
        PyroscopeAsyncProfiler.getAsyncProfiler().setTraceId(0x4bf92f3577b34da6L, 0xa3ce929d0e0e4736L);
    }

    public static void main(String[] args) throws Exception {
        Config config = Config.build();
        // With a missing or misspelt setting, the agent would arm a timer for the whole process.
        if (config.profilerType != ProfilerType.JFR && config.profilingEvent != EventType.CTIMER) {
            throw new IllegalStateException("Choose the flight recorder, or the event ctimer.");
        }
        PyroscopeAgent.start(config);
        if (config.profilerType != ProfilerType.JFR) startSpan();
        Pyroscope.LabelsWrapper.run(new LabelsSet("route", "/cart"), Pushing::spin);
        if (System.getenv("PYROSCOPE_PROFILER_ALLOC") != null) allocate();
        System.out.println("done");
        System.in.read();
        System.exit(0);
    }
}
