import { randomUUID } from 'node:crypto';
import { type Attributes, type Histogram, type Meter, metrics, SpanStatusCode, trace } from '@opentelemetry/api';
import { OTLPMetricExporter } from '@opentelemetry/exporter-metrics-otlp-proto';
import { PrometheusExporter, PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { MeterProvider, type MetricReader, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { messageOf } from '../profile/errors.ts';
import { VERSION } from './package.ts';
import type { Stoppable } from './shutdown.ts';

export interface Telemetry extends Stoppable {
  prometheusText(): Promise<string>;
}

const SECONDS_BUCKETS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 300, 3600];

/** Instruments record nothing if they are made before `startTelemetry`. */
export function meter(): Meter {
  return metrics.getMeter('fleetflame');
}

export function secondsHistogram(name: string, description: string): Histogram {
  return meter().createHistogram(name, { description, advice: { explicitBucketBoundaries: SECONDS_BUCKETS } });
}

export function traced<Result>(name: string, attributes: Attributes, work: () => Promise<Result>): Promise<Result> {
  return trace.getTracer('fleetflame').startActiveSpan(name, { attributes }, async (span) => {
    try {
      return await work();
    } catch (error) {
      span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
      throw error;
    } finally {
      span.end();
    }
  });
}

function isExported(signal: 'TRACES' | 'METRICS'): boolean {
  const { env } = process;
  const endpoint = env[`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`] || env.OTEL_EXPORTER_OTLP_ENDPOINT;
  return Boolean(endpoint) && env[`OTEL_${signal}_EXPORTER`] !== 'none' && env.OTEL_SDK_DISABLED !== 'true';
}

/** Keeps metrics for Prometheus, and exports them and traces over OTLP where the usual variables name an endpoint. */
export function startTelemetry(part: string): Telemetry {
  const own = resourceFromAttributes({
    'service.name': `fleetflame-${part}`,
    'service.version': VERSION,
    // Without it, a backend takes the counters of all replicas for one.
    'service.instance.id': randomUUID(),
  });
  const resource = own.merge(detectResources({ detectors: [envDetector] }));
  const prometheus = new PrometheusExporter({ preventServerStart: true });
  const readers: MetricReader[] = [prometheus];
  if (isExported('METRICS')) {
    const exportIntervalMillis = Number(process.env.OTEL_METRIC_EXPORT_INTERVAL) || 60_000;
    readers.push(new PeriodicExportingMetricReader({ exporter: new OTLPMetricExporter(), exportIntervalMillis }));
  }
  const meters = new MeterProvider({ resource, readers });
  metrics.setGlobalMeterProvider(meters);
  const tracers = isExported('TRACES')
    ? new NodeTracerProvider({ resource, spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] })
    : undefined;
  tracers?.register();

  const residentBytes = meter().createObservableGauge('process_resident_memory_bytes', {
    description: 'Resident memory.',
  });
  residentBytes.addCallback((result) => result.observe(process.memoryUsage.rss()));
  return {
    prometheusText: async () => new PrometheusSerializer().serialize((await prometheus.collect()).resourceMetrics),
    stop: async () => void (await Promise.allSettled([meters.shutdown(), tracers?.shutdown()])),
  };
}
