import java.util.Random;
import java.util.zip.Deflater;

/**
 * Keeps one core busy, and so many times a second creates an exception or opens and closes a
 * Deflater, at the end of one of many stacks of 100 frames. Once it has read a line, it prints how
 * many it has made. Usage: Storm exceptions|deflaters RATE
 */
public class Storm {
    static volatile Object kept;
    static volatile long made;

    static void left(int levels, int path, Runnable task) {
        if (levels == 0) task.run();
        else if (path % 2 == 0) left(levels - 1, path >> 1, task);
        else right(levels - 1, path >> 1, task);
    }

    static void right(int levels, int path, Runnable task) {
        left(Math.max(0, levels - 1), path, task);
    }

    public static void main(String[] args) throws Exception {
        Runnable task = args[0].equals("exceptions")
            ? () -> kept = new IllegalStateException()
            : () -> new Deflater().end();
        long gapNanos = 1_000_000_000L / Long.parseLong(args[1]);
        Thread storm = new Thread(() -> {
            Random random = new Random(1);
            for (long next = System.nanoTime(); ; next += gapNanos, made++) {
                while (System.nanoTime() < next) kept = null;
                left(96, random.nextInt(256), task);
            }
        }, "storm");
        storm.setDaemon(true);
        storm.start();
        System.in.read();
        System.out.println(made);
    }
}
