package fleetflame.otel;

import fleetflame.internal.Agent;
import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.context.Context;
import io.opentelemetry.sdk.trace.ReadWriteSpan;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.SpanProcessor;
import java.lang.ref.WeakReference;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongToIntFunction;

/** Opens and ends spans in Fleetflame's agent, and names each request when it ends. */
final class RequestProcessor implements SpanProcessor, LongToIntFunction {
  /** Grafana's trace view links a span that has this to its profile. */
  private static final AttributeKey<String> PROFILE_ID = AttributeKey.stringKey("pyroscope.profile.id");

  /** By the low half of the context, which is its place in the agent: spans that never end cannot fill the heap. */
  private final ConcurrentHashMap<Integer, OpenRequest> open = new ConcurrentHashMap<>();

  private volatile boolean isNamer;

  private static final class OpenRequest extends WeakReference<ReadableSpan> {
    final long context;

    OpenRequest(ReadableSpan span, long context) {
      super(span);
      this.context = context;
    }
  }

  @Override
  public void onStart(Context parent, ReadWriteSpan span) {
    SpanContext ids = span.getSpanContext();
    TaggedState state = TaggedState.of(ids);
    if (state == null) return;
    if (state.request != state) {
      if (ids.isSampled()) state.context = Agent.openSpan(state.request.context, hexAt(ids.getSpanId(), 0));
      return;
    }
    if (!isNamer) {
      Agent.nameOpenRequestsWith(this);
      isNamer = true;
    }
    String trace = ids.getTraceId();
    long context = Agent.openRequest(hexAt(trace, 0), hexAt(trace, 16), hexAt(ids.getSpanId(), 0), ids.isSampled());
    if (context == 0) return;
    state.context = context;
    open.put((int) context, new OpenRequest(span, context));
    if (ids.isSampled()) span.setAttribute(PROFILE_ID, ids.getSpanId());
  }

  @Override
  public void onEnd(ReadableSpan span) {
    TaggedState state = TaggedState.of(span.getSpanContext());
    if (state == null) return;
    long context = state.context;
    if (state.request != state) {
      state.context = 0;
      if (context != 0) Agent.end(context, 0, 0, false);
      return;
    }
    int endpoint = Agent.endpoint(Routes.nameOf(span));
    boolean hasFailed = span.toSpanData().getStatus().getStatusCode() == StatusCode.ERROR;
    Agent.end(context, endpoint, span.getLatencyNanos(), hasFailed);
    // Work that starts after the agent has forgotten the request still has its endpoint.
    state.context = context | endpoint;
    if (find(context) != null) open.remove((int) context);
  }

  /** The endpoint of a request that is still open, or 0 if that is not known yet. */
  @Override
  public int applyAsInt(long context) {
    ReadableSpan span = find(context);
    return span != null ? Routes.endpointSoFar(span) : 0;
  }

  private ReadableSpan find(long context) {
    OpenRequest request = open.get((int) context);
    return request != null && request.context == context ? request.get() : null;
  }

  /** Sixteen lower-case digits. */
  private static long hexAt(String id, int start) {
    long value = 0;
    for (int i = start; i < start + 16; i++) {
      int digit = id.charAt(i);
      value = value << 4 | (digit & 15) + (digit >> 6) * 9;
    }
    return value;
  }

  @Override
  public boolean isStartRequired() {
    return true;
  }

  @Override
  public boolean isEndRequired() {
    return true;
  }
}
