/**
 * Starts threads one after another, each of which allocates a little and ends. With `await`, they
 * all start first, and allocate once a line is typed. Usage: Brief THREADS KILOBYTES_EACH [await]
 */
public class Brief {
    static volatile Object kept;

    static void allocate(int kilobytes) {
        for (int i = 0; i < kilobytes; i++) kept = new byte[1008];
    }

    public static void main(String[] args) throws Exception {
        boolean awaits = args.length > 2;
        Thread[] threads = new Thread[Integer.parseInt(args[0])];
        int kilobytes = Integer.parseInt(args[1]);
        java.util.concurrent.Semaphore go = new java.util.concurrent.Semaphore(awaits ? 0 : threads.length);
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(() -> {
                go.acquireUninterruptibly();
                allocate(kilobytes);
            }, "brief");
            threads[i].start();
            if (!awaits) threads[i].join();
        }
        if (awaits) {
            System.out.println("waiting");
            System.in.read();
            go.release(threads.length);
        }
        for (Thread thread : threads) thread.join();
    }
}
