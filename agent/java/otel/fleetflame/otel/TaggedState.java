package fleetflame.otel;

import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.api.trace.TraceState;
import io.opentelemetry.api.trace.TraceStateBuilder;
import java.util.Map;
import java.util.function.BiConsumer;

/**
 * A span's trace state, unchanged, with the span's context in Fleetflame's agent beside it. The trace state is the one
 * part of every span, sampled or not, that an extension may supply. So a switch of context needs no table to find the
 * request, and nothing has to be removed when the last reference to a span goes.
 */
final class TaggedState implements TraceState {
  final TraceState plain;
  /** That of the request's own span, which may be this. */
  final TaggedState request;
  /** 0 for a span within a request, unless it is sampled and open. */
  volatile long context;

  /** With a null {@code request}, the span is a request itself. */
  TaggedState(TraceState plain, TaggedState request) {
    this.plain = plain;
    this.request = request != null ? request : this;
  }

  /** Null for a span that is no part of a request. */
  static TaggedState of(SpanContext span) {
    TraceState state = span.getTraceState();
    return state instanceof TaggedState ? (TaggedState) state : null;
  }

  static TraceState plain(TraceState state) {
    return state instanceof TaggedState ? ((TaggedState) state).plain : state;
  }

  long contextForSamples() {
    long own = context;
    return own != 0 ? own : request.context;
  }

  @Override
  public String get(String key) {
    return plain.get(key);
  }

  @Override
  public int size() {
    return plain.size();
  }

  @Override
  public boolean isEmpty() {
    return plain.isEmpty();
  }

  @Override
  public void forEach(BiConsumer<String, String> consumer) {
    plain.forEach(consumer);
  }

  @Override
  public Map<String, String> asMap() {
    return plain.asMap();
  }

  @Override
  public TraceStateBuilder toBuilder() {
    return plain.toBuilder();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof TraceState && plain.equals(plain((TraceState) other));
  }

  @Override
  public int hashCode() {
    return plain.hashCode();
  }

  @Override
  public String toString() {
    return plain.toString();
  }
}
