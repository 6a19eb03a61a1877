package fleetflame.internal;

import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongToIntFunction;

/**
 * The way into libfleetflame.so, for Fleetflame's own jars. It is no part of the API.
 *
 * <p>The JVM finds these native methods in the library of a loaded agent. Call the others only after {@link #isOn} has
 * been true. A context is a word that says what a thread works for; see agent/native/requests/context.h.
 */
public final class Agent {
  private static final long RETRY_NANOS = 1_000_000_000L;
  private static final long NAMED_BY_API = 1L << 30;
  private static final int MAX_REMEMBERED_NAMES = 2000;
  private static final int MAX_REMEMBERED_LENGTH = 400;
  private static final ConcurrentHashMap<String, Integer> ENDPOINTS = new ConcurrentHashMap<>();

  private static volatile boolean isLinked;
  private static volatile boolean hasBeenOn;
  private static volatile long nextTryNanos = System.nanoTime();

  private Agent() {}

  /** Whether an agent samples this JVM now. With none, it looks again once a second, as one may be attached. */
  public static boolean isOn() {
    if (!isLinked) {
      long now = System.nanoTime();
      if (now - nextTryNanos < 0) return false;
      try {
        isSampling();
        isLinked = true;
      } catch (UnsatisfiedLinkError noAgent) {
        nextTryNanos = now + RETRY_NANOS;
        return false;
      }
    }
    if (!isSampling()) return false;
    if (!hasBeenOn) hasBeenOn = true;
    return true;
  }

  public static boolean hasBeenOn() {
    return hasBeenOn;
  }

  /** The number of an endpoint, which is also the context of work that has just that name. */
  public static int endpoint(String name) {
    int known = knownEndpoint(name);
    if (known != 0) return known;
    int number = numberEndpoint(name);
    if (ENDPOINTS.size() < MAX_REMEMBERED_NAMES && name.length() <= MAX_REMEMBERED_LENGTH) ENDPOINTS.put(name, number);
    return number;
  }

  /** 0 unless {@link #endpoint} has been given that name. */
  public static int knownEndpoint(String name) {
    return ENDPOINTS.getOrDefault(name, 0);
  }

  /** The context of a request of the Java API, from what {@link #openRequest} returned. */
  public static long namedWork(long opened, int endpoint) {
    return opened == 0 ? endpoint : opened | NAMED_BY_API | endpoint;
  }

  /** Whether the context is one that OpenTelemetry cannot restore. */
  public static boolean isNamedWork(long context) {
    return context != 0 && (context >>> 32 == 0 || (context & NAMED_BY_API) != 0);
  }

  /** Sets the calling thread's context, and returns the one before. */
  public static native long switchTo(long context);

  /** Returns its context, or 0 if the agent has no room. */
  public static native long openRequest(long traceHigh, long traceLow, long span, boolean isSampled);

  /** The same for a span within a request. */
  public static native long openSpan(long request, long span);

  /** Ends the span, if the context has one, and counts a request, unless the endpoint is 0. */
  public static native void end(long context, int endpoint, long nanos, boolean hasFailed);

  /** At the end of a window, the agent asks this for the endpoint of each open request that has samples. */
  public static native void nameOpenRequestsWith(LongToIntFunction namer);

  private static native boolean isSampling();

  private static native int numberEndpoint(String name);
}
