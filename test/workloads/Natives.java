/** The methods of natives.cpp, whose library is named by the property "natives". */
final class Natives {
    static {
        System.load(System.getProperty("natives"));
    }

    static native long spin(int steps);

    static native void callBack(Runnable task);

    static native void redefine(Class<?> type, byte[] classFile);

    /** Spins in a thread that the JVM knows nothing of, and waits for it. */
    static native void spinInPlainThread(int cpuMillis);

    /** Runs the task in a new native thread that attaches to the JVM, and waits for it. */
    static native void callBackInAttachedThread(Runnable task);

    /** Starts a native thread that attaches to the JVM, runs the task and detaches, for ever. */
    static native void keepAttaching(Runnable task);

    /** While this is on, a thread that attaches through an agent's own functions does not finish. */
    static native void stallAttaches(boolean isOn);

    /**
     * Signals this thread at each tick of its CPU clock, so just when a sample is due. The handler
     * returns at once, except that it once spins for 40 ms.
     */
    static native void startInterruptions();

    static native void stopInterruptions();

    /** Blocks in poll(), which no signal handler restarts. Tells whether it timed out undisturbed. */
    static native boolean poll(int millis);

    /** Allocates that many bytes, by each of malloc's kin in turn, and keeps or frees them. */
    static native void allocate(int bytes, boolean keeps);

    /**
     * Allocates where that is most dangerous: in a thread that has a small stack and blocks all
     * signals, as that thread ends, in a signal handler, and in the child of a fork.
     */
    static native void allocateAtBadMoments();

    /** Loads a library, which allocates as it comes and goes, and unloads it. */
    static native void loadAndUnload(String path);

    static native long processCpuNanos();

    /** Makes AsyncGetCallTrace fault, or call abort(), as it does when it meets a JVM bug. */
    static native void breakAsyncGetCallTrace(boolean byAbort);

    static native void crash();

    /** Installs a handler that counts, as another profiler would. */
    static native void takeSignal(int signal);

    /** Raises the signal, and tells whether the handler from takeSignal got it. */
    static native boolean stillHasSignal(int signal);
}
