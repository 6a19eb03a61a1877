/** Does a fixed amount of work. Usage: Job MILLION_STEPS [EXIT_CODE] */
public class Job {
    static volatile long result;
    static volatile byte[] garbage;

    static void work(int millions) {
        long state = result;
        for (int block = 0; block < millions; block++) {
            for (int step = 0; step < 1_000_000; step++) state = (state ^ (state >>> 29)) * 0x5851f42d4c957f2dL + 1;
            garbage = new byte[1 << 20];
        }
        result = state;
    }

    public static void main(String[] args) {
        work(Integer.parseInt(args[0]));
        System.exit(args.length > 1 ? Integer.parseInt(args[1]) : 0);
    }
}
