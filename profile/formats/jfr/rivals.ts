import { groupBy } from '../../lists.ts';
import type { ChunkHeader } from './headers.ts';
import { type EventContext, eventReader, RIVALS, type Source } from './jfr-events.ts';

/** Datadog's profiler writes these in chunks of its own, for the same time as the JDK's chunks. */
const DATADOG_EVENTS = [...RIVALS.keys()].filter((name) => name.startsWith('datadog.'));
/** A source loses to a less exact one if it saw less than this share of what that one saw. */
const LEAST_COVERAGE = 0.75;
const PARTS_OF_CHUNK = 32;

/** Puts the chunks that can displace the events of others first. */
export function inReadingOrder(bytes: Uint8Array, headers: ChunkHeader[]): ChunkHeader[] {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const byWriter = groupBy(headers, ({ start, end }) =>
    DATADOG_EVENTS.some((name) => buffer.subarray(start, end).includes(name)),
  );
  return [...(byWriter.get(true) ?? []), ...(byWriter.get(false) ?? [])];
}

/** How much of a chunk a source saw: its bytes, or the parts of the time in which it has CPU samples. */
function coverageOf(source: Source, context: EventContext): number {
  const { chunk } = context;
  const parts = new Set<number>();
  let total = 0;
  const counting: EventContext = {
    ...context,
    unstatedInterval: (defaultNanos) => defaultNanos,
    warn: () => {},
    recorder: (row) => (_source, _samples, weight) => {
      const share = chunk.offsetMs(row.number('startTime')) / chunk.header.durationMs;
      parts.add(Math.floor(Math.min(1, Math.max(0, share)) * PARTS_OF_CHUNK));
      if (weight > 0) total += weight;
    },
  };
  chunk.readEvents((row) => (RIVALS.get(row.type.name) === source ? eventReader(row, counting) : undefined));
  return source.unit === 'bytes' ? total : parts.size;
}

/** A second recording in the JVM turns other events on for a while, so the most exact source may cover only a part. */
function bestOf(sources: Source[], context: EventContext): Source {
  if (sources.length === 1) return sources[0];
  const coverages = sources.map((source) => coverageOf(source, context));
  return sources[coverages.findIndex((coverage) => coverage >= Math.max(...coverages) * LEAST_COVERAGE)];
}

/** Keeps one source of each type for each chunk, so that nothing counts twice. */
export class Rivals {
  private readonly datadogChunks: { source: Source; header: ChunkHeader }[] = [];

  /** The chunk's events that are left out, each with the source that is kept in its place. */
  displaced(context: EventContext): Map<string, Source> {
    const { chunk } = context;
    const displaced = new Map<string, Source>();
    // async-profiler gives the JDK's events other meanings. Datadog's profiler is a fork of it.
    const present = [...RIVALS].filter(
      ([name]) => chunk.has(name) && (!chunk.isFromAsyncProfiler || DATADOG_EVENTS.includes(name)),
    );
    for (const [type, events] of groupBy(present, ([, source]) => source.type)) {
      const [firstName, first] = events[0];
      const isDatadog = DATADOG_EVENTS.includes(firstName);
      if (isDatadog) this.datadogChunks.push({ source: first, header: chunk.header });
      const kept = isDatadog
        ? first
        : (this.datadogSource(type, chunk.header) ?? bestOf([...new Set(events.map(([, source]) => source))], context));
      for (const [name, source] of events) if (source !== kept) displaced.set(name, kept);
    }
    return displaced;
  }

  /** Its source of a type, if its chunks cover most of this one's time. */
  private datadogSource(type: string, { startMs, durationMs }: ChunkHeader): Source | undefined {
    let coveredMs = 0;
    for (const { source, header } of this.datadogChunks) {
      const endMs = Math.min(startMs + durationMs, header.startMs + header.durationMs);
      if (source.type === type) coveredMs += Math.max(0, endMs - Math.max(startMs, header.startMs));
      if (coveredMs > durationMs / 2) return source;
    }
    return undefined;
  }
}
