import { type Labels, MODE_LABEL } from '../../labels.ts';
import { groupBy } from '../../lists.ts';
import { type Profile, type StackTable, sum } from '../../model.ts';
import type { Slice, TypedProfile } from '../imported.ts';
import type { Chunk } from './chunk.ts';
import type { Settings } from './jfr-settings.ts';
import type { ChunkStacks } from './jfr-stacks.ts';
import type { Row } from './values.ts';

const JDK_EVENT = 'jdk.OldObjectSample';
const ASYNC_PROFILER_EVENT = 'profiler.LiveObject';
const DATADOG_EVENT = 'datadog.HeapLiveObject';
/** The most exact first. A recording that has several counts only the first. */
const EVENTS = [DATADOG_EVENT, ASYNC_PROFILER_EVENT, JDK_EVENT];

const ASYNC_PROFILER_INTERVAL_BYTES = 524_287;
/** It has 1,024 places, and stops when they are taken. Those of objects that died since are not written. */
const ASYNC_PROFILER_NEARLY_FULL = 900;
/** A recorder writes one snapshot for each dump. */
const MAX_SNAPSHOTS = 10_000;

const WARNINGS: Record<string, string> = {
  [JDK_EVENT]:
    "The JDK's recorder keeps at most 256 old objects, and does not say how much each stands for. In live, they share the heap after the last collection equally, so the shares are rough.",
  [ASYNC_PROFILER_EVENT]:
    'In live, async-profiler also counts young garbage that no collection has met yet, and nothing from before it started.',
  [DATADOG_EVENT]: "In live, Datadog's profiler keeps a limited number of objects, so a large heap may read low.",
};

interface LiveObject {
  stack: number;
  bytes: number;
}

interface Snapshot {
  event: string;
  /** From the start of the recording. */
  fromMs: number;
  toMs: number;
  objects: LiveObject[];
}

/** The bytes that the event in a row stands for. For the JDK's, the heap that all of a dump's events share. */
function weigher(row: Row, settings: Settings): () => number {
  if (row.type.name === JDK_EVENT) return () => row.number('lastKnownHeapUsage');
  // Its age is the number of collections that it has survived.
  if (row.type.name === DATADOG_EVENT)
    return () => (row.number('age') > 0 ? row.number('size') * row.number('weight') : 0);
  const intervalBytes = Number(settings.last('alloc')) || ASYNC_PROFILER_INTERVAL_BYTES;
  return () => row.number('allocationSize') / -Math.expm1(-row.number('allocationSize') / intervalBytes);
}

/** Gathers the objects that a recorder found alive. Each dump is a snapshot of its own, and is never added to another. */
export class JfrLiveObjects {
  private readonly snapshots: Snapshot[] = [];

  constructor(private readonly startMs: number) {}

  read(chunk: Chunk, stacks: ChunkStacks, settings: Settings, fromPosition: number): void {
    const { startMs, durationMs } = chunk.header;
    const dumps = new Map<string, Snapshot>();
    chunk.readEvents((row) => {
      const event = row.type.name;
      if (!EVENTS.includes(event)) return undefined;
      const stackOf = stacks.readerOf(row, event === JDK_EVENT ? 'object' : 'objectClass');
      const weigh = weigher(row, settings);
      return () => {
        const bytes = weigh();
        if (event !== JDK_EVENT && !(bytes > 0 && Number.isFinite(bytes))) return;
        // The other two write theirs as a chunk ends, and Datadog's bear the time of their allocation.
        const inChunkMs = event === JDK_EVENT ? chunk.offsetMs(row.number('startTime')) : durationMs;
        const key = `${event} ${inChunkMs}`;
        if (!dumps.has(key) && this.snapshots.length + dumps.size >= MAX_SNAPSHOTS) return;
        const fromMs = startMs - this.startMs;
        const toMs = fromMs + Math.min(Math.max(0, inChunkMs), durationMs);
        const dump = dumps.get(key) ?? { event, fromMs, toMs, objects: [] };
        dump.objects.push({ stack: stackOf(), bytes });
        dumps.set(key, dump);
      };
    }, fromPosition);
    this.snapshots.push(...dumps.values());
  }

  /** Nothing, or the type `live`. */
  finish(table: StackTable, warn: (warning: string) => void): TypedProfile[] {
    const event = EVENTS.find((name) => this.snapshots.some((snapshot) => snapshot.event === name));
    if (!event) return [];
    const snapshots = this.snapshots.filter((snapshot) => snapshot.event === event).sort((a, b) => a.toMs - b.toMs);
    const labels: Labels = event === JDK_EVENT ? { [MODE_LABEL]: 'jfr' } : {};
    const profile: Profile = { functions: table.functions, stacks: [], counts: [], weights: [] };
    const slices: Slice[] = [];
    for (const [index, { fromMs, toMs, objects }] of snapshots.entries()) {
      const heapBytes = objects.reduce((most, { bytes }) => Math.max(most, bytes), 0);
      // Before the first collection, the JDK knows of no heap in use.
      if (heapBytes === 0) continue;
      const weightOf = (some: LiveObject[]): number =>
        Math.round(
          event === JDK_EVENT ? (heapBytes * some.length) / objects.length : sum(some.map(({ bytes }) => bytes)),
        );
      const byStack = [...groupBy(objects, ({ stack }) => stack)];
      const counts = byStack.map(([, some]) => some.length);
      const weights = byStack.map(([, some]) => weightOf(some));
      const stacks = byStack.map(([stack], entry) => {
        profile.counts.push(counts[entry]);
        profile.weights.push(weights[entry]);
        return profile.stacks.push(table.stacks[stack]) - 1;
      });
      // A snapshot stands for the time since the one before.
      const offsetMs = Math.floor(Math.max(0, fromMs, snapshots[index - 1]?.toMs ?? 0));
      slices.push({ offsetMs, durationMs: toMs - offsetMs, labels, stacks, counts, weights });
    }
    if (slices.length === 0) return [];
    warn(WARNINGS[event]);
    if (event === ASYNC_PROFILER_EVENT && snapshots.some(({ objects }) => objects.length >= ASYNC_PROFILER_NEARLY_FULL))
      warn("async-profiler's table of live objects was full, so live reads low. Give it a longer alloc interval.");
    if (this.snapshots.length >= MAX_SNAPSHOTS)
      warn('Only 10,000 snapshots of live objects were read. Import it in parts.');
    return [{ type: 'live', unit: 'bytes', period: 1, profile, slices }];
  }
}
