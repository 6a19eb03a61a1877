// Tells a leak from a cache that levels off and from promoted garbage, in snapshots of one JVM's live heap.
import { sum } from '../model.ts';
import { HOUR_MS, SECOND_MS } from '../time.ts';

/** What one function holds at a moment. */
export interface Held {
  /** May include garbage that was promoted. */
  bytes: number;
  /** The part that has outlived a collection of the old generation. */
  confirmedBytes: number;
  samples: number;
}

export interface Snapshot {
  atMs: number;
  byFunction: Map<string, Held>;
}

export interface Growth {
  culprit: string;
  fromMs: number;
  /** How long, and by how much, old collections show that it grew. It may have gone on since. */
  provenMs: number;
  provenBytes: number;
  bytesPerMs: number;
  /** At the last snapshot. */
  heldBytes: number;
}

/** What the JVM's signals say of its heap. */
export interface HeapHistory {
  limitBytes?: number;
  afterGc: { atMs: number; bytes: number }[];
}

export interface Leaks {
  /** Largest first. */
  growths: Growth[];
  /** From the last snapshot, at the pace of all that grows. */
  timeLeftMs?: number;
}

const NOTHING: Held = { bytes: 0, confirmedBytes: 0, samples: 0 };
const LEAST_SNAPSHOTS = 4;
const LEAST_PROVEN_MS = 40 * SECOND_MS;
const LEAST_OLD_COLLECTIONS = 2;
const LEAST_SIGMAS = 3;
/** Of the whole growth, for each third of its time. */
const LEAST_THIRD = 1 / 6;
/** Of the earlier pace, for the last third and for the time since the last old collection. */
const LEAST_LATE_PACE = 0.7;
const LEAST_UNPROVEN_PACE = 0.5;
/** Of all growth, for a function to be named beside the largest. */
const LEAST_PART = 0.2;

/**
 * The share of the heap's free room that growth must have taken. A cache that is still filling at an even pace looks
 * just like a leak, so the shorter the evidence, the more must be at stake: 60% in 40 seconds, 10% from 4 minutes on.
 */
export function leastShare(provenMs: number): number {
  return provenMs >= 6 * HOUR_MS ? 0.02 : Math.max(0.1, (24 * SECOND_MS) / provenMs);
}

const bytesOfSample = ({ bytes, samples }: Held): number => bytes / Math.max(1, samples);

function isBeyondNoise(fromBytes: number, toBytes: number, sampleBytes: number): boolean {
  return toBytes - fromBytes > LEAST_SIGMAS * Math.sqrt((fromBytes + toBytes) * sampleBytes);
}

/** The functions that surely hold more than before. The samples of a full cache rise and fall as its entries change. */
export function grownBetween(earlier: Snapshot, later: Snapshot): string[] {
  return [...later.byFunction]
    .filter(([name, now]) =>
      isBeyondNoise(earlier.byFunction.get(name)?.bytes ?? 0, now.confirmedBytes, bytesOfSample(now)),
    )
    .map(([name]) => name);
}

/** Between two snapshots, on the line that joins them. */
function valueAt(timesMs: number[], values: number[], atMs: number): number {
  const next = Math.max(
    1,
    timesMs.findIndex((timeMs) => timeMs >= atMs),
  );
  const part = (atMs - timesMs[next - 1]) / (timesMs[next] - timesMs[next - 1]);
  return values[next - 1] + part * (values[next] - values[next - 1]);
}

/** The function's growth from the first snapshot on, if it is steady, still goes on, and is no garbage. */
function steadyGrowth(snapshots: Snapshot[], culprit: string): Growth | undefined {
  const timesMs = snapshots.map(({ atMs }) => atMs);
  const held = snapshots.map(({ byFunction }) => byFunction.get(culprit) ?? NOTHING);
  const last = held[held.length - 1];
  // What was freed later was not leaked, so each moment counts with the least that was held from then on.
  const floors = held.map((_, index) => Math.min(...held.slice(index).map(({ bytes }) => bytes)));
  const sampleBytes = bytesOfSample(last);
  const end = floors.findLastIndex((bytes) => bytes <= last.confirmedBytes + sampleBytes);
  if (end < LEAST_SNAPSHOTS - 1) return undefined;
  const fromMs = timesMs[0];
  const provenMs = timesMs[end] - fromMs;
  const provenBytes = floors[end] - floors[0];
  if (provenMs < Math.max(LEAST_PROVEN_MS, timesMs[timesMs.length - 1] - timesMs[end])) return undefined;
  if (!isBeyondNoise(floors[0], floors[end], sampleBytes)) return undefined;

  const rises = held.filter(
    ({ confirmedBytes }, i) => i > 0 && confirmedBytes > held[i - 1].confirmedBytes + sampleBytes,
  );
  if (rises.length < LEAST_OLD_COLLECTIONS) return undefined;

  const marks = [1, 2].map((third) => valueAt(timesMs, floors, fromMs + (provenMs * third) / 3));
  const thirds = [marks[0] - floors[0], marks[1] - marks[0], floors[end] - marks[1]];
  if (Math.min(...thirds) < LEAST_THIRD * provenBytes) return undefined;
  if (thirds[2] < (LEAST_LATE_PACE * (thirds[0] + thirds[1])) / 2) return undefined;

  // The first third may include time before the growth began.
  const bytesPerMs = (floors[end] - marks[0]) / ((provenMs * 2) / 3);
  const keepsPace = (bytes: number, index: number): boolean =>
    index <= end ||
    bytes + sampleBytes - floors[end] >= LEAST_UNPROVEN_PACE * bytesPerMs * (timesMs[index] - timesMs[end]);
  if (!floors.every(keepsPace)) return undefined;
  const heldBytes = Math.min(last.bytes, floors[end] + bytesPerMs * (timesMs[timesMs.length - 1] - timesMs[end]));
  return { culprit, fromMs, provenMs, provenBytes, bytesPerMs, heldBytes };
}

/** For each snapshot from which some functions grow steadily, oldest first: those functions, largest first. */
export function steadyGrowths(snapshots: Snapshot[]): Growth[][] {
  const culprits = [...(snapshots.at(-1)?.byFunction.keys() ?? [])];
  return snapshots
    .map((_, start) => culprits.flatMap((culprit) => steadyGrowth(snapshots.slice(start), culprit) ?? []))
    .filter((growths) => growths.length > 0)
    .map((growths) => growths.sort((a, b) => b.provenBytes - a.provenBytes));
}

/** The least that the heap held in a stretch of time, which is the nearest to having no garbage. */
function floorOf({ afterGc }: HeapHistory, fromMs: number, toMs: number, bytesPerMs = 0): number | undefined {
  const within = afterGc.filter(({ atMs }) => atMs >= fromMs && atMs <= toMs);
  return within.length > 0
    ? Math.min(...within.map(({ atMs, bytes }) => bytes + bytesPerMs * (toMs - atMs)))
    : undefined;
}

/**
 * The first of `steadyGrowths` that is large enough to report. Where sampling `beganLate`, a full cache seems to grow as
 * seen entries replace unseen ones, so there the whole heap must have grown too.
 */
export function leaksAmong(
  candidates: Growth[][],
  last: Snapshot,
  heap: HeapHistory,
  beganLate: boolean,
): Leaks | undefined {
  const confirmedBytes = sum(Array.from(last.byFunction.values(), (held) => held.confirmedBytes));
  for (const all of candidates) {
    const [{ fromMs, provenMs }] = all;
    const provenBytes = sum(all.map((growth) => growth.provenBytes));
    const bytesPerMs = sum(all.map((growth) => growth.bytesPerMs));
    const thirdMs = (last.atMs - fromMs) / 3;
    if (beganLate) {
      const before = floorOf(heap, fromMs, fromMs + thirdMs) ?? Number.POSITIVE_INFINITY;
      if ((floorOf(heap, last.atMs - thirdMs, last.atMs) ?? 0) - before < provenBytes / 4) continue;
    }
    const unprovenBytes = bytesPerMs * (last.atMs - fromMs - provenMs);
    const usedBytes = Math.max(
      confirmedBytes + unprovenBytes,
      floorOf(heap, fromMs + thirdMs, last.atMs, bytesPerMs) ?? 0,
    );
    // With no limit known, the heap is taken to be a quarter full.
    const freeBytes = Math.max(0, (heap.limitBytes ?? 4 * usedBytes) - usedBytes);
    if (provenBytes < leastShare(provenMs) * (freeBytes + unprovenBytes + provenBytes)) continue;
    return {
      growths: all.filter((growth, index) => index === 0 || growth.provenBytes >= LEAST_PART * provenBytes),
      timeLeftMs: heap.limitBytes === undefined ? undefined : Math.round(freeBytes / bytesPerMs),
    };
  }
  return undefined;
}
