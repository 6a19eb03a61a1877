import { ProfileBuilder } from '../../builder.ts';
import { checkLimit, UserError } from '../../errors.ts';
import { type Labels, MODE_LABEL } from '../../labels.ts';
import { marker, TRUNCATED } from '../../model.ts';
import { SIGNALS_TYPE } from '../../signals.ts';
import { SPAN_TAG, storedId, TRACE_TAG } from '../../tags.ts';
import { DAY_MS } from '../../time.ts';
import type { ImportedFile, TypedProfile } from '../imported.ts';
import { SampleTagSets } from '../sample-tags.ts';
import { Slicer } from '../slicer.ts';
import { Chunk, LookUpBudget } from './chunk.ts';
import { creatorStacks, NO_STACK } from './exceptions.ts';
import { FirstAllocations } from './first-allocations.ts';
import { readHeaders, sizeOf, spanOf } from './headers.ts';
import { type EventContext, eventReader, LEFT_OUT, type Recorder, RIVALS, type Source } from './jfr-events.ts';
import { Settings } from './jfr-settings.ts';
import { JfrSignals } from './jfr-signals.ts';
import { ChunkStacks, FunctionIndexes } from './jfr-stacks.ts';
import { JfrLiveObjects } from './live-objects.ts';
import { inReadingOrder, Rivals } from './rivals.ts';
import type { Row } from './values.ts';

export interface JfrOptions {
  /** The time between samples, if the recording does not state it. */
  periodNanos?: number;
  /** The labels and tags of events that have these two fields of Pyroscope's recordings. Never called if both are 0. */
  contextOf?: (contextId: number, spanName: number) => { labels: Labels; tags: Labels };
  /** By chunk id, how many of its bytes came in an earlier file. Their events are left out. */
  storedBytes?: ReadonlyMap<string, number>;
}

const MAX_SPAN_MS = 366 * DAY_MS;
const MAX_TYPES = 32;
const MAX_CONTEXTS = 1_000_000;
const NO_TAGS: Labels = {};
/** What each further step of a batch of samples takes from the budget for look-ups. */
const STEP_COST_BYTES = 16;
/** The share of samples in cut stacks from which on the top of a flame graph misleads. */
const NOTABLE_TRUNCATION = 0.05;

interface Context {
  labelSet: number;
  tags: Labels;
}

interface Gathered {
  type: string;
  unit: string;
  period: number;
  slicer: Slicer;
}

class JfrImport {
  readonly warnings = new Set<string>();
  private readonly builder = new ProfileBuilder();
  private readonly functions = new FunctionIndexes(this.builder);
  private readonly settings = new Settings();
  private readonly firstAllocations = new FirstAllocations();
  private readonly rivals = new Rivals();
  private readonly types = new Map<string, Gathered>();
  private readonly leftOut = new Map<string, { reason: string; count: number }>();
  private readonly labelSets: Labels[] = [];
  private readonly labelSetsByJson = new Map<string, number>();
  private readonly contexts = new Map<string, Context>();
  private readonly tagSets = new SampleTagSets();
  private readonly signals: JfrSignals;
  private readonly liveObjects: JfrLiveObjects;
  /** The source of the samples whose slices get the signals. */
  private signalsSource?: Source;
  private earlierBytes = 0;
  private assumedNanos = 0;

  constructor(
    private readonly span: { startMs: number; durationMs: number },
    private readonly options: JfrOptions,
  ) {
    this.signals = new JfrSignals(span.startMs);
    this.liveObjects = new JfrLiveObjects(span.startMs);
  }

  add(chunk: Chunk): void {
    this.settings.readChunk(chunk);
    const stacks = new ChunkStacks(chunk, this.functions);
    const context: EventContext = {
      chunk,
      settings: this.settings,
      cutAllocations: this.firstAllocations.cut(chunk),
      unstatedInterval: (defaultNanos) => {
        if (!this.options.periodNanos) this.assumedNanos = defaultNanos;
        return this.options.periodNanos || defaultNanos;
      },
      warn: (warning) => this.warnings.add(warning),
      recorder: (row, { classField, frame, isCreation } = {}) => {
        if (isCreation) return this.recorder(chunk, row, creatorStacks(this.builder, stacks.readerOf(row, classField)));
        const standIn = frame ? this.builder.stackIndex([this.builder.functionIndex(marker(frame)), 0]) : -1;
        return this.recorder(chunk, row, frame ? () => standIn : stacks.readerOf(row, classField));
      },
    };
    const displaced = this.rivals.displaced(context);
    // A chunk that is stored already has still told what the next ones need to know.
    const newFrom = chunk.header.start + (this.options.storedBytes?.get(chunk.header.id) ?? 0);
    if (newFrom >= chunk.header.end) return;

    chunk.readEvents((row) => (displaced.has(row.type.name) ? undefined : eventReader(row, context)), newFrom);
    chunk.readEvents(this.signals.readersOf(chunk), newFrom);
    this.liveObjects.read(chunk, stacks, this.settings, newFrom);
    if (!displaced.has('jdk.ObjectAllocationSample'))
      for (const [position, { earlierBytes }] of context.cutAllocations)
        if (position >= newFrom) this.earlierBytes += earlierBytes;
    for (const [type, count] of chunk.eventCounts) {
      if (!type) this.warnings.add('Events that the recording does not describe were left out. It may be damaged.');
      else if (type.name === 'jdk.DataLoss') this.warnings.add('The recorder lost events, so totals may read low.');
      else this.noteLeftOut(type.name, count, displaced.get(type.name));
    }
  }

  finish(): ImportedFile {
    const signalLabels = this.coverSignals();
    const skipped = Array.from(this.leftOut, ([type, { reason, count }]) => ({
      type,
      reason: `${reason} ${count.toLocaleString('en')} in all.`,
    }));
    if (this.earlierBytes > 0) {
      skipped.push({
        type: 'allocation before the recording',
        reason: `The JVM adds it to each thread's first sample. ${this.earlierBytes.toLocaleString('en')} bytes in all.`,
      });
    }
    const profiles: TypedProfile[] = Array.from(this.types.values(), ({ slicer, ...typed }) => ({
      ...typed,
      ...slicer.finish(this.builder.profile, this.labelSets),
      tagSets: this.tagSets.sets,
    }));
    profiles.push(...this.liveObjects.finish(this.builder.profile, (warning) => this.warnings.add(warning)));
    profiles.sort((a, b) => Number(b.type === 'cpu') - Number(a.type === 'cpu') || (a.type < b.type ? -1 : 1));

    const ofSignals = profiles.find(({ type }) => type === SIGNALS_TYPE)?.slices ?? [];
    if (signalLabels) this.signals.fill(ofSignals.filter(({ labels }) => labels === signalLabels));

    if (this.assumedNanos > 0) {
      this.warnings.add(
        `The recording does not say how often it sampled, so ${this.assumedNanos / 1e6} ms is assumed. Enable jdk.ActiveSetting, or give the rate.`,
      );
    }
    if (isOftenTruncated(profiles))
      this.warnings.add(
        'Many stacks were cut, and are under [truncated]. The JDK keeps 64 frames unless -XX:FlightRecorderOptions=stackdepth=N says more.',
      );
    return { format: 'jfr', ...this.span, profiles, skipped, warnings: [...this.warnings, ...this.tagSets.warnings] };
  }

  /** Makes slices for the signals where no sample fell, and returns the labels of the slices that get them. */
  private coverSignals(): Labels | undefined {
    const { signalsSource: source, signals } = this;
    if (!source || signals.offsetsMs.length === 0) return undefined;
    if (signals.isCutShort)
      this.warnings.add('Signals were read for only 11 days of the recording. Import it in parts.');
    this.leftOut.delete('jdk.GarbageCollection');
    const { labelSet } = this.context(source.mode, 0, 0);
    this.gathered(source, 1).slicer.cover(signals.offsetsMs, labelSet);
    return this.labelSets[labelSet];
  }

  private noteLeftOut(eventName: string, count: number, displacedBy?: Source): void {
    const reason = displacedBy
      ? `They would count ${displacedBy.type} again, after ${displacedBy.events}.`
      : LEFT_OUT.get(eventName);
    const name = RIVALS.get(eventName)?.events ?? eventName;
    if (reason) this.leftOut.set(name, { reason, count: (this.leftOut.get(name)?.count ?? 0) + count });
  }

  private recorder(chunk: Chunk, row: Row, stackOf: () => number): Recorder {
    const [startAt, durationAt] = ['startTime', 'duration'].map((name) => row.indexOf(name));
    const [contextAt, spanNameAt] = ['contextId', 'spanName'].map((name) => row.indexOf(name));
    const tagSetOf = this.tagSetReader(row);
    const chunkOffsetMs = chunk.header.startMs - this.span.startMs;
    let last: { source: Source; contextId: number; spanName: number; slicer: Slicer; context: Context } | undefined;
    return (source, samples, exactWeight, gapMs = 0) => {
      const weight = Math.round(exactWeight);
      // Clocks of different processors can make a duration negative.
      if (!(weight > 0 && samples > 0)) return;
      const stack = stackOf();
      if (stack === NO_STACK) return;
      const contextId = row.numberAt(contextAt);
      const spanName = row.numberAt(spanNameAt);
      if (last?.source !== source || last.contextId !== contextId || last.spanName !== spanName) {
        const { slicer } = this.gathered(source, weight / samples);
        if (source.type === SIGNALS_TYPE) this.signalsSource ??= source;
        last = { source, contextId, spanName, slicer, context: this.context(source.mode, contextId, spanName) };
      }
      const { slicer } = last;
      const { labelSet, tags } = last.context;
      const tagSet = tagSetOf(tags);
      // An event that lasts is recorded when it ends.
      const inChunkMs = chunk.offsetMs(row.numberAt(startAt) + row.numberAt(durationAt));
      if (!(gapMs > 0)) {
        const offsetMs = chunkOffsetMs + (inChunkMs > 0 ? Math.min(inChunkMs, chunk.header.durationMs) : 0);
        slicer.add(offsetMs, labelSet, stack, Math.ceil(samples), weight, tagSet);
        return;
      }
      // A batch may have begun in an earlier chunk.
      const count = Math.ceil(samples);
      const weightOfFirst = (some: number): number => Math.round(weight * (some / count));
      for (let done = 0; done < count; chunk.budget.spend(STEP_COST_BYTES)) {
        const offsetMs = chunkOffsetMs + inChunkMs + done * gapMs;
        const inStep = slicer.countInStep(offsetMs, gapMs, count - done);
        slicer.add(offsetMs, labelSet, stack, inStep, weightOfFirst(done + inStep) - weightOfFirst(done), tagSet);
        done += inStep;
      }
    };
  }

  private gathered({ type, unit }: Source, sampleWeight: number): Gathered {
    const key = `${type} ${unit}`;
    let gathered = this.types.get(key);
    if (!gathered) {
      const period = type === 'cpu' || type === 'wall' ? Math.ceil(sampleWeight) : 1;
      gathered = { type, unit, period, slicer: new Slicer(this.span.durationMs) };
      checkLimit(this.types.set(key, gathered).size, MAX_TYPES, 'kinds of sample');
    }
    return gathered;
  }

  /** Gives the number of the set of tags of the event now in `row`: those of its context, and its own ids. */
  private tagSetReader(row: Row): (ofContext: Labels) => number {
    const [spanAt, highAt, lowAt] = ['spanId', 'traceIdHi', 'traceIdLo'].map((name) => row.indexOf(name));
    return (ofContext) => {
      if (row.numberAt(spanAt) === 0 && row.numberAt(lowAt) === 0)
        return ofContext === NO_TAGS ? 0 : this.tagSets.numberOf(ofContext);
      const tags = { ...ofContext };
      const spanId = storedId(SPAN_TAG, row.hexAt(spanAt));
      const traceId = storedId(TRACE_TAG, row.hexAt(highAt) + row.hexAt(lowAt));
      if (spanId) tags[SPAN_TAG.name] = spanId;
      if (traceId) tags[TRACE_TAG.name] = traceId;
      return this.tagSets.numberOf(tags);
    };
  }

  private context(mode: string | undefined, contextId: number, spanName: number): Context {
    const { contextOf } = this.options;
    const key = contextOf ? `${mode} ${contextId} ${spanName}` : `${mode}`;
    let context = this.contexts.get(key);
    if (!context) {
      const own = contextId === 0 && spanName === 0 ? undefined : contextOf?.(contextId, spanName);
      const labels = { ...own?.labels, ...(mode && { [MODE_LABEL]: mode }) };
      const json = JSON.stringify(labels);
      context = {
        labelSet: this.labelSetsByJson.get(json) ?? this.labelSets.push(labels) - 1,
        tags: own?.tags ?? NO_TAGS,
      };
      this.labelSetsByJson.set(json, context.labelSet);
      checkLimit(this.contexts.set(key, context).size, MAX_CONTEXTS, 'contexts');
    }
    return context;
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
  const { headers, isIncomplete } = readHeaders(bytes);
  if (spanOf(headers).durationMs > MAX_SPAN_MS)
    throw new UserError('its chunks span more than a year. Import each by itself');
  const fresh = headers.filter((header) => sizeOf(header) > (options.storedBytes?.get(header.id) ?? 0));
  const recording = new JfrImport(spanOf(fresh.length > 0 ? fresh : headers), options);
  if (isIncomplete) {
    recording.warnings.add(
      'A part of the recording is cut off or unfinished, as when a JVM is killed, and is missing. The rest was read.',
    );
  }
  const budget = new LookUpBudget();
  for (const header of inReadingOrder(bytes, headers)) recording.add(new Chunk(bytes, header, budget));
  return recording.finish();
}
