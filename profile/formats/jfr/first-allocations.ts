import { checkLimit } from '../../errors.ts';
import { sum } from '../../model.ts';
import type { Chunk } from './chunk.ts';
import type { ChunkHeader } from './headers.ts';
import type { Key } from './input.ts';

/** Stands for all virtual threads. Their bytes are counted by their carriers, which no event names. */
const VIRTUAL = 'virtual';
/** As many as the JDK's scheduler has at most, by default. */
const MAX_CARRIERS = 256;
/** The limit for a first sample when no other gives a hint: about one allocation buffer. */
const UNGUIDED_BYTES = 2 << 20;
/** A chunk that starts this close to the end of the one before continues it. */
const MAX_GAP_MS = 1000;
/** Of one type in a chunk, and threads that are remembered between chunks. */
const MAX_READINGS = 2_000_000;

export interface CutAllocation {
  keptBytes: number;
  earlierBytes: number;
}

interface Reading {
  position: number;
  ticks: number;
  bytes: number;
}

const bytesOf = (readings: Reading[]): number[] => readings.map(({ bytes }) => bytes);

/** The events of one type, by thread and in order of time. */
function readByThread(chunk: Chunk, eventName: string, threadField: string, bytesField = ''): Map<Key, Reading[]> {
  const byThread = new Map<Key, Reading[]>();
  let count = 0;
  chunk.readEvents((row) => {
    if (row.type.name !== eventName) return undefined;
    const threadAt = row.indexOf(threadField);
    const threadOf = chunk.cached(row, threadAt, () => {
      const place = chunk.placeOf(row, threadAt);
      if (!place) return null;
      return chunk.rowAt(place).number('virtual') ? VIRTUAL : row.values[threadAt];
    });
    return () => {
      const thread = threadOf();
      if (thread === null) return;
      checkLimit(++count, MAX_READINGS, 'allocation samples or threads in a chunk');
      const readings = byThread.get(thread) ?? [];
      readings.push({ position: chunk.eventAt, ticks: row.number('startTime'), bytes: row.number(bytesField) });
      byThread.set(thread, readings);
    };
  });
  for (const readings of byThread.values()) readings.sort((a, b) => a.ticks - b.ticks);
  return byThread;
}

/** What the JVM's counts of a thread's bytes leave for its first sample, if they were taken before and after it. */
function countedLimit([first, ...later]: Reading[], counts: Reading[] = []): number | undefined {
  const before = counts.findLast(({ ticks }) => ticks <= first.ticks);
  const after = counts.find(({ ticks }) => ticks > first.ticks);
  if (before && first.bytes >= before.bytes) return first.bytes - before.bytes;
  if (!before || !after) return undefined;
  return after.bytes - before.bytes - sum(bytesOf(later.filter(({ ticks }) => ticks <= after.ticks)));
}

/**
 * A `jdk.ObjectAllocationSample` weighs all that its thread allocated since its last one, or since it started. So the
 * first one of a thread that is older than the recording holds bytes from before it, often far more than all others.
 */
export class FirstAllocations {
  /** Threads that have had a sample, or have started, in the chunks that lead up to this one. */
  private readonly knownThreads = new Set<Key>();
  private previous?: ChunkHeader;

  /** The samples that weigh too much, by their position. Chunks must come in the file's order. */
  cut(chunk: Chunk): Map<number, CutAllocation> {
    const cuts = new Map<number, CutAllocation>();
    if (!chunk.has('jdk.ObjectAllocationSample')) return cuts;
    const { previous, knownThreads } = this;
    const gapMs = previous ? Math.abs(previous.startMs + previous.durationMs - chunk.header.startMs) : 0;
    if (gapMs > MAX_GAP_MS || knownThreads.size > MAX_READINGS) knownThreads.clear();
    this.previous = chunk.header;

    for (const thread of readByThread(chunk, 'jdk.ThreadStart', 'thread').keys()) knownThreads.add(thread);
    const counts = readByThread(chunk, 'jdk.ThreadAllocationStatistics', 'thread', 'allocated');
    const threads = Array.from(
      readByThread(chunk, 'jdk.ObjectAllocationSample', 'eventThread', 'weight'),
      ([thread, samples]) => {
        const firstCount = thread === VIRTUAL ? Math.min(MAX_CARRIERS, Math.ceil(samples.length / 2)) : 1;
        const soundFrom = knownThreads.has(thread) ? 0 : firstCount;
        return { thread, samples, firsts: samples.slice(0, soundFrom), sound: bytesOf(samples.slice(soundFrom)) };
      },
    );
    const allSound = Float64Array.from(threads.flatMap(({ sound }) => sound)).sort();
    const usualLimit = allSound.at(Math.floor(allSound.length * 0.9)) ?? UNGUIDED_BYTES;
    for (const { thread, samples, firsts, sound } of threads) {
      knownThreads.add(thread);
      const counted = countedLimit(samples, counts.get(thread));
      // With no counts, a first sample that outweighs all later ones is taken to be like them.
      const hints = counted === undefined && sound.length > 0 ? sound : [counted ?? usualLimit];
      const limit = hints.reduce((a, b) => Math.max(a, b));
      // The sample itself is real, so it keeps a byte at least.
      const keptBytes = Math.max(1, Math.round(sum(hints) / hints.length));
      for (const { position, bytes } of firsts)
        if (bytes > Math.max(limit, keptBytes)) cuts.set(position, { keptBytes, earlierBytes: bytes - keptBytes });
    }
    return cuts;
  }
}
