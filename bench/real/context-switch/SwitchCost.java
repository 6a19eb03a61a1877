package fleetflame.otel;

import com.sun.management.ThreadMXBean;
import fleetflame.Work;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.samplers.Sampler;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Times OpenTelemetry's SDK with the extension's parts and without, in turns. Prints the medians of many rounds. */
public final class SwitchCost {
    static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    static final ContextStorage PLAIN = ContextStorage.defaultStorage();
    static final ContextStorage TAGGING = new TaggingStorage(PLAIN);
    static final int ROUNDS = 200;
    static final int YIELDS = 2000;
    /** A scope outlives the method that opens it, as it does in the agent's instrumentation. */
    static Scope scope;

    static void compare(String name, int calls, Runnable without, Runnable with) {
        double[] nanos = new double[ROUNDS];
        double[] bytes = new double[ROUNDS];
        for (int round = -ROUNDS; round < ROUNDS; round++) {
            long[] before = cost(calls, without);
            long[] after = cost(calls, with);
            if (round < 0) continue;
            nanos[round] = (after[0] - before[0]) / (double) calls;
            bytes[round] = (after[1] - before[1]) / (double) calls;
        }
        System.out.println(name + " " + median(nanos) + " " + median(bytes));
    }

    static long[] cost(int calls, Runnable work) {
        long id = Thread.currentThread().getId();
        long bytes = THREADS.getThreadAllocatedBytes(id);
        long nanos = THREADS.getCurrentThreadCpuTime();
        for (int i = 0; i < calls; i++) work.run();
        return new long[] {THREADS.getCurrentThreadCpuTime() - nanos, THREADS.getThreadAllocatedBytes(id) - bytes};
    }

    static double median(double[] values) {
        Arrays.sort(values);
        return values[values.length / 2];
    }

    static Tracer tracer(Sampler sampler, boolean hasExtension) {
        if (!hasExtension) return SdkTracerProvider.builder().setSampler(sampler).build().get("");
        return SdkTracerProvider.builder()
            .setSampler(new RequestSampler(sampler)).addSpanProcessor(new RequestProcessor()).build().get("");
    }

    static Span startRequest(Tracer tracer) {
        return tracer.spanBuilder("GET /cart/{id}").setSpanKind(SpanKind.SERVER)
            .setAttribute("http.request.method", "GET").setAttribute("http.route", "/cart/{id}").startSpan();
    }

    static void compareRequests(String name, Sampler sampler) {
        Tracer plain = tracer(sampler, false);
        Tracer tagging = tracer(sampler, true);
        compare(name, 200, () -> startRequest(plain).end(), () -> startRequest(tagging).end());
    }

    /** The elapsed time of leaving a carrier and coming back, since a virtual thread has no CPU clock. */
    static double yieldNanos(ExecutorService virtualThreads, boolean isNamed) throws Exception {
        return virtualThreads.submit(() -> {
            try (Work work = isNamed ? Work.start("yield") : null) {
                double[] nanos = new double[ROUNDS];
                for (int round = 0; round < ROUNDS; round++) {
                    long start = System.nanoTime();
                    for (int i = 0; i < YIELDS; i++) Thread.yield();
                    nanos[round] = (System.nanoTime() - start) / (double) YIELDS;
                }
                return median(nanos);
            }
        }).get();
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("virtual")) {
            ExecutorService threads =
                (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
            // The agent follows virtual threads from the first call of either jar on.
            yieldNanos(threads, false);
            double before = yieldNanos(threads, false);
            System.out.println("mount " + (yieldNanos(threads, true) - before) + " 0");
        }
        Context request = Context.root().with(startRequest(tracer(Sampler.alwaysOn(), true)));
        compare("switch", 5000, () -> (scope = PLAIN.attach(request)).close(), () -> (scope = TAGGING.attach(request)).close());
        compareRequests("sampled", Sampler.alwaysOn());
        compareRequests("dropped", Sampler.alwaysOff());
    }
}
