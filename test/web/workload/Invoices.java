import java.lang.management.ManagementFactory;

/** Spends a second of CPU, most of it on one line. */
public class Invoices {
    static volatile long result;

    static long checksum(long sum) {
        for (int i = 0; i < 20_000; i++) sum = sum * 31 + (sum >>> 7);
        for (int i = 0; i < 400_000; i++) sum = sum * 33 + (sum >>> 9); // The hottest line
        for (int i = 0; i < 20_000; i++) sum = sum * 37 + (sum >>> 11);
        return sum;
    }

    public static void main(String[] args) {
        long end = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + 1_000_000_000L;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end) result = checksum(result + 1);
    }
}
