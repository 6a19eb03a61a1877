/** CPU in an inlined method, in a generated stub and in the vDSO. Usage: Split CPU_SECONDS */
public class Split {
    private static final long[] SOURCE = new long[8192];
    private static final long[] TARGET = new long[8192];
    static volatile long result;

    static long scramble(long state) {
        state = (state ^ (state >>> 29)) * 0x5851f42d4c957f2dL;
        return (state ^ (state >>> 31)) + 1;
    }

    static void inlined(int repeats) {
        long state = result;
        for (int step = repeats * 1000; step > 0; step--) state = scramble(state);
        result = state;
    }

    static void stub(int repeats) {
        while (repeats-- > 0) System.arraycopy(SOURCE, 0, TARGET, 0, SOURCE.length);
    }

    static void system(int repeats) {
        long latest = 0;
        for (int step = repeats * 32; step > 0; step--) latest ^= System.nanoTime();
        result = latest;
    }

    public static void main(String[] args) {
        new Phases()
            .add("Split.inlined", 0.50, Split::inlined)
            .add("Split.stub", 0.35, Split::stub)
            .add("Split.system", 0.15, Split::system)
            .run(args[0]);
    }
}
