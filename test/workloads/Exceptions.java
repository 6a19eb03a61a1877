/** CPU inside the VM, on behalf of Java: filling in stack traces and unwinding frames. */
public class Exceptions {
    private static final RuntimeException PREPARED = new IllegalStateException();
    static volatile long result;

    private static int descend(int levels, boolean withTrace) {
        if (levels == 0) throw withTrace ? new IllegalStateException() : PREPARED;
        return descend(levels - 1, withTrace) + 1;
    }

    private static void attempt(int levels, boolean withTrace) {
        try {
            descend(levels, withTrace);
        } catch (IllegalStateException expected) {
            result++;
        }
    }

    static void traces(int repeats) {
        while (repeats-- > 0) attempt(2, true);
    }

    static void unwinding(int repeats) {
        while (repeats-- > 0) attempt(20, false);
    }

    static void plain(int repeats) {
        long state = result;
        for (int step = repeats * 1000; step > 0; step--) state = Split.scramble(state);
        result = state;
    }

    public static void main(String[] args) {
        new Phases()
            .add("Exceptions.traces", 0.35, Exceptions::traces)
            .add("Exceptions.unwinding", 0.45, Exceptions::unwinding)
            .add("Exceptions.plain", 0.20, Exceptions::plain)
            .run(args[0]);
    }
}
