import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.IntUnaryOperator;

/** Calls too small to have a body: CPU in dispatch stubs, prologues and epilogues. */
public class Dispatch {
    abstract static class Step {
        abstract int next(int value);
    }

    private static final Step[] STEPS = {
        new Step() { int next(int value) { return value + 1; } },
        new Step() { int next(int value) { return value ^ 5; } },
        new Step() { int next(int value) { return value * 3; } },
        new Step() { int next(int value) { return value - 7; } },
    };
    private static final IntUnaryOperator[] OPERATORS = {v -> v + 1, v -> v ^ 5, v -> v * 3, v -> v - 7};
    private static final MethodHandle[] HANDLES = new MethodHandle[4];
    static volatile int result;

    static void virtualCalls(int repeats) {
        int value = 0;
        for (int i = 0; i < repeats * 100; i++) value = STEPS[i & 3].next(value);
        result = value;
    }

    static void interfaceCalls(int repeats) {
        int value = 0;
        for (int i = 0; i < repeats * 100; i++) value = OPERATORS[i & 3].applyAsInt(value);
        result = value;
    }

    static void handleCalls(int repeats) {
        int value = 0;
        try {
            for (int i = 0; i < repeats * 100; i++) value = (int) HANDLES[i & 3].invokeExact(value);
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
        result = value;
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        MethodType type = MethodType.methodType(int.class, int.class);
        for (int i = 0; i < 4; i++) HANDLES[i] = MethodHandles.lookup().bind(STEPS[i], "next", type);
        new Phases()
            .add("Dispatch.virtualCalls", 0.3, Dispatch::virtualCalls)
            .add("Dispatch.interfaceCalls", 0.5, Dispatch::interfaceCalls)
            .add("Dispatch.handleCalls", 0.2, Dispatch::handleCalls)
            .run(args[0]);
    }
}
