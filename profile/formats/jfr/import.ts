import { ProfileBuilder } from '../../builder.ts';
import { checkLimit, UserError } from '../../errors.ts';
import type { Labels } from '../../labels.ts';
import { groupBy } from '../../lists.ts';
import { marker, TRUNCATED } from '../../model.ts';
import { DAY_MS } from '../../time.ts';
import type { ImportedFile, TypedProfile } from '../imported.ts';
import { Slicer } from '../slicer.ts';
import { Chunk, LookUpBudget } from './chunk.ts';
import { type EventContext, eventReader, LEFT_OUT, type Recorder, type Source } from './events.ts';
import { type ChunkHeader, readHeaders } from './headers.ts';
import { Settings } from './settings.ts';
import { ChunkStacks, FunctionIndexes } from './stacks.ts';
import type { Row } from './values.ts';

export interface JfrOptions {
  /** The time between samples, if the recording does not state it. */
  periodNanos?: number;
  /** The labels of events that have this `contextId`, a field in Pyroscope's recordings. Never called for 0. */
  labelsOf?: (contextId: number) => Labels;
}

const MAX_SPAN_MS = 366 * DAY_MS;
const MAX_SOURCES = 32;
const MAX_CONTEXTS = 1_000_000;
/** The share of samples in cut stacks from which on the top of a flame graph misleads. */
const NOTABLE_TRUNCATION = 0.05;

interface Gathered extends Source {
  slicer: Slicer;
  period: number;
  samples: number;
}

class JfrImport {
  private readonly builder = new ProfileBuilder();
  private readonly functions = new FunctionIndexes(this.builder);
  private readonly settings = new Settings();
  private readonly sources = new Map<string, Gathered>();
  private readonly leftOut = new Map<string, number>();
  private readonly warnings = new Set<string>();
  private readonly labelSets: Labels[] = [{}];
  private readonly labelSetsByJson = new Map([['{}', 0]]);
  private readonly labelSetsByContext = new Map([[0, 0]]);
  private readonly startMs: number;
  private readonly durationMs: number;
  private assumedNanos = 0;

  constructor(
    headers: ChunkHeader[],
    private readonly options: JfrOptions,
  ) {
    this.startMs = Math.floor(Math.min(...headers.map(({ startMs }) => startMs)));
    this.durationMs = Math.ceil(
      Math.max(...headers.map((header) => header.startMs + header.durationMs)) - this.startMs,
    );
    if (this.durationMs > MAX_SPAN_MS) throw new UserError('its chunks span more than a year. Import each by itself');
  }

  add(chunk: Chunk): void {
    this.settings.readChunk(chunk);
    const stacks = new ChunkStacks(chunk, this.functions);
    const context: EventContext = {
      chunk,
      settings: this.settings,
      unstatedInterval: (defaultNanos) => {
        if (!this.options.periodNanos) this.assumedNanos = defaultNanos;
        return this.options.periodNanos || defaultNanos;
      },
      recorder: (row, { classField, frame } = {}) => {
        const standIn = frame ? this.builder.stackIndex([this.builder.functionIndex(marker(frame)), 0]) : -1;
        return this.recorder(chunk.header, row, frame ? () => standIn : stacks.readerOf(row, classField));
      },
    };
    chunk.readEvents((row) => eventReader(row, context));
    for (const [type, count] of chunk.eventCounts) {
      if (!type) this.warnings.add('Events that the recording does not describe were left out. It may be damaged.');
      else if (type.name === 'jdk.DataLoss') this.warnings.add('The recorder lost events, so totals may read low.');
      else if (LEFT_OUT.has(type.name)) this.leftOut.set(type.name, (this.leftOut.get(type.name) ?? 0) + count);
    }
  }

  finish(): ImportedFile {
    const many = (count: number): string => `${count.toLocaleString('en')} in all.`;
    const skipped = Array.from(this.leftOut, ([type, count]) => ({
      type,
      reason: `${LEFT_OUT.get(type)} ${many(count)}`,
    }));
    const profiles = Array.from(groupBy([...this.sources.values()], ({ type }) => type).values(), (ofType) => {
      const [{ type, unit, period, events, slicer }, ...lesser] = ofType.sort((a, b) => b.rank - a.rank);
      for (const other of lesser)
        skipped.push({
          type: other.events,
          reason: `They would count ${type} again, after ${events}. ${many(other.samples)}`,
        });
      return { type, unit, period, ...slicer.finish(this.builder.profile, this.labelSets) };
    }).sort((a, b) => Number(b.type === 'cpu') - Number(a.type === 'cpu') || (a.type < b.type ? -1 : 1));

    if (this.assumedNanos > 0) {
      this.warnings.add(
        `The recording does not say how often it sampled, so ${this.assumedNanos / 1e6} ms is assumed. Enable jdk.ActiveSetting, or give the rate.`,
      );
    }
    if (isOftenTruncated(profiles))
      this.warnings.add(
        'Many stacks were cut, and are under [truncated]. The JDK keeps 64 frames unless -XX:FlightRecorderOptions=stackdepth=N says more.',
      );
    const { startMs, durationMs } = this;
    return { format: 'jfr', startMs, durationMs, profiles, skipped, warnings: [...this.warnings] };
  }

  private recorder(
    { startMs, startTicks, nanosPerTick, durationMs }: ChunkHeader,
    row: Row,
    stackOf: () => number,
  ): Recorder {
    const [startAt, durationAt, contextAt] = ['startTime', 'duration', 'contextId'].map((name) => row.indexOf(name));
    let last: { source: Source; gathered: Gathered } | undefined;
    return (source, samples, exactWeight) => {
      const weight = Math.round(exactWeight);
      // Clocks of different processors can make a duration negative.
      if (!(weight > 0 && samples > 0)) return;
      if (last?.source !== source) last = { source, gathered: this.gathered(source, weight / samples) };
      // An event that lasts is recorded when it ends.
      const inChunkMs = ((row.numberAt(startAt) + row.numberAt(durationAt) - startTicks) * nanosPerTick) / 1e6;
      const offsetMs = startMs - this.startMs + (inChunkMs > 0 ? Math.min(inChunkMs, durationMs) : 0);
      last.gathered.slicer.add(offsetMs, this.labelSet(row.numberAt(contextAt)), stackOf(), Math.ceil(samples), weight);
      last.gathered.samples += samples;
    };
  }

  private gathered(source: Source, sampleWeight: number): Gathered {
    let gathered = this.sources.get(source.events);
    if (!gathered) {
      const period = source.type === 'cpu' || source.type === 'wall' ? Math.ceil(sampleWeight) : 1;
      gathered = { ...source, slicer: new Slicer(this.durationMs), period, samples: 0 };
      checkLimit(this.sources.set(source.events, gathered).size, MAX_SOURCES, 'kinds of sample');
    }
    return gathered;
  }

  private labelSet(contextId: number): number {
    if (!this.options.labelsOf) return 0;
    let index = this.labelSetsByContext.get(contextId);
    if (index === undefined) {
      const labels = this.options.labelsOf(contextId);
      const json = JSON.stringify(labels);
      index = this.labelSetsByJson.get(json) ?? this.labelSets.push(labels) - 1;
      this.labelSetsByJson.set(json, index);
      checkLimit(this.labelSetsByContext.set(contextId, index).size, MAX_CONTEXTS, 'contexts');
    }
    return index;
  }
}

function isOftenTruncated(profiles: TypedProfile[]): boolean {
  let [cut, all] = [0, 0];
  for (const { functions, stacks, counts } of profiles.map(({ profile }) => profile)) {
    for (const [index, stack] of stacks.entries()) {
      all += counts[index];
      if ([stack[0], stack[2]].some((root) => functions[root]?.name === TRUNCATED.name)) cut += counts[index];
    }
  }
  return cut > all * NOTABLE_TRUNCATION;
}

/** Reads an uncompressed JFR recording. A `UserError` says what is wrong with it, as a clause such as "it is cut off…". */
export function importJfr(bytes: Uint8Array, options: JfrOptions = {}): ImportedFile {
  const headers = readHeaders(bytes);
  const recording = new JfrImport(headers, options);
  const budget = new LookUpBudget();
  for (const header of headers) recording.add(new Chunk(bytes, header, budget));
  return recording.finish();
}
