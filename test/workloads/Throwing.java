import java.util.Arrays;

/**
 * Creates exceptions in several ways, and prints how many each site made. It fails if an exception
 * is not as it would be with no agent. It waits for a line of input first. Usage: Throwing ROUNDS
 */
public class Throwing {
    static class Refused extends IllegalStateException {
        Refused() {
            this("card 4111 was refused");
        }

        Refused(String message) {
            super(message);
        }
    }

    /** Its constructor makes another exception. */
    static class Wrapped extends RuntimeException {
        Wrapped() {
            super(new Refused());
        }
    }

    static class Traceless extends RuntimeException {
        Traceless() {
            super(null, null, false, false);
        }
    }

    static volatile Throwable kept;

    static void check(boolean isRight) {
        if (!isRight) Runtime.getRuntime().halt(3);
    }

    static void refuse() {
        kept = new Refused();
    }

    static void wrap() {
        kept = new Wrapped();
    }

    static void refill() {
        kept.fillInStackTrace();
    }

    static void cast(Object text) {
        try {
            kept = (Throwable) text;
        } catch (ClassCastException madeByTheJvm) {
            kept = madeByTheJvm;
        }
    }

    /** The deepest level that has room for it makes an exception, with hardly any stack left. */
    static int overflow() {
        try {
            return overflow();
        } catch (StackOverflowError expected) {
            kept = new Refused();
            return 1;
        }
    }

    static void exhaust() {
        Object[] chain = null;
        try {
            for (; ; ) chain = new Object[] {chain, new byte[1 << 20], new Error()};
        } catch (OutOfMemoryError expected) {
            check(chain != null);
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println("waiting");
        System.in.read();
        for (int i = 0; i < 10; i++) cast("text");
        refuse();
        check(Arrays.toString(kept.getStackTrace()).matches(".Throwing.refuse[^,]*, Throwing.main[^,]*"));
        int rounds = Integer.parseInt(args[0]);
        for (int i = 0; i < rounds; i++) {
            refuse();
            wrap();
            refill();
            kept = new Traceless();
        }
        Thread deep = new Thread(null, () -> check(overflow() == 1), "deep", 256 << 10);
        deep.setUncaughtExceptionHandler((thread, failure) -> Runtime.getRuntime().halt(3));
        deep.start();
        deep.join();
        exhaust();
    }
}
