import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * A Java agent that adds a leak to any program: 2 MB a second of small objects, 100 frames deep, beside a decoy that
 * allocates ten times as much. A line on its standard input stops it, and it prints the bytes that it keeps.
 */
public class Leaker {
    static final int RECORD_BYTES = 256;
    static final int RECORDS_A_STEP = 80;
    static final List<byte[][]> kept = new ArrayList<>();
    static Object garbage;

    public static void premain(String options) {
        Thread thread = new Thread(Leaker::run, "leaker");
        thread.setDaemon(true);
        thread.start();
    }

    static void run() {
        try {
            System.in.read();
            while (System.in.available() == 0) {
                descend(100);
                LockSupport.parkNanos(10_000_000);
            }
        } catch (java.io.IOException failure) {
            throw new IllegalStateException(failure);
        }
        System.gc();
        System.out.println("leaked " + (long) kept.size() * RECORDS_A_STEP * RECORD_BYTES + " bytes");
    }

    static void descend(int frames) {
        if (frames > 0) {
            descend(frames - 1);
            return;
        }
        byte[][] records = new byte[RECORDS_A_STEP][];
        for (int i = 0; i < RECORDS_A_STEP; i++) {
            records[i] = leak();
            for (int j = 0; j < 10; j++) decoy();
        }
        kept.add(records);
    }

    static byte[] leak() { return record(); }

    static void decoy() { garbage = record(); }

    static byte[] record() { return new byte[RECORD_BYTES - 16]; }
}
