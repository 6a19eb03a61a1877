package fleetflame.otel;

import fleetflame.internal.Agent;
import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.TraceState;
import io.opentelemetry.context.Context;
import io.opentelemetry.sdk.trace.data.LinkData;
import io.opentelemetry.sdk.trace.samplers.Sampler;
import io.opentelemetry.sdk.trace.samplers.SamplingDecision;
import io.opentelemetry.sdk.trace.samplers.SamplingResult;
import java.util.List;

/**
 * Marks the spans of requests, and leaves the choice of what is exported to the real sampler. A processor never sees a
 * span that is dropped, so a request's own span is recorded instead: it is still neither exported nor marked as sampled.
 */
final class RequestSampler implements Sampler {
  private final Sampler sampler;

  RequestSampler(Sampler sampler) {
    this.sampler = sampler;
  }

  @Override
  public SamplingResult shouldSample(
      Context context, String traceId, String name, SpanKind kind, Attributes attributes, List<LinkData> links) {
    SamplingResult result = sampler.shouldSample(context, traceId, name, kind, attributes, links);
    SpanContext parent = Span.fromContext(context).getSpanContext();
    if (isRequest(kind, parent) && Agent.isOn()) return new Tagging(result, null);
    TaggedState ofParent = TaggedState.of(parent);
    return ofParent != null ? new Tagging(result, ofParent.request) : result;
  }

  /** A call to another service that starts a trace, such as a pool's test of a connection, is no request of this one. */
  private static boolean isRequest(SpanKind kind, SpanContext parent) {
    if (kind == SpanKind.SERVER || kind == SpanKind.CONSUMER) return true;
    return kind == SpanKind.INTERNAL && (!parent.isValid() || parent.isRemote());
  }

  @Override
  public String getDescription() {
    return sampler.getDescription();
  }

  @Override
  public String toString() {
    return sampler.toString();
  }

  private static final class Tagging implements SamplingResult {
    private final SamplingResult result;
    private final TaggedState request;

    /** With a null {@code request}, the span is a request itself. */
    Tagging(SamplingResult result, TaggedState request) {
      this.result = result;
      this.request = request;
    }

    @Override
    public SamplingDecision getDecision() {
      SamplingDecision decision = result.getDecision();
      return request == null && decision == SamplingDecision.DROP ? SamplingDecision.RECORD_ONLY : decision;
    }

    @Override
    public Attributes getAttributes() {
      return result.getAttributes();
    }

    @Override
    public TraceState getUpdatedTraceState(TraceState ofParent) {
      return new TaggedState(TaggedState.plain(result.getUpdatedTraceState(TaggedState.plain(ofParent))), request);
    }
  }
}
