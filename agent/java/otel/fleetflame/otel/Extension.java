package fleetflame.otel;

import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.sdk.autoconfigure.spi.AutoConfigurationCustomizer;
import io.opentelemetry.sdk.autoconfigure.spi.AutoConfigurationCustomizerProvider;
import io.opentelemetry.sdk.trace.samplers.Sampler;

/**
 * Tells Fleetflame's agent which request each thread works for. OpenTelemetry's agent already carries its context from
 * thread to thread, so it is enough to see each span start and end, and each context become current.
 */
public final class Extension implements AutoConfigurationCustomizerProvider {
  @Override
  public void customize(AutoConfigurationCustomizer customizer) {
    customizer
        .addSamplerCustomizer((sampler, config) -> install(sampler))
        .addTracerProviderCustomizer((tracers, config) -> tracers.addSpanProcessor(new RequestProcessor()));
  }

  private static Sampler install(Sampler sampler) {
    // Another copy of this jar has a loader of its own. Without its sampler, a copy's processor finds nothing to do.
    if (sampler.getClass().getName().equals(RequestSampler.class.getName())) return sampler;
    ContextStorage.addWrapper(TaggingStorage::new);
    return new RequestSampler(sampler);
  }

  /** Last, so that it wraps the samplers of other extensions. */
  @Override
  public int order() {
    return Integer.MAX_VALUE;
  }
}
