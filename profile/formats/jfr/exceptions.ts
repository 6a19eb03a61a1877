import type { ProfileBuilder } from '../../builder.ts';
import { tagValue } from '../../model.ts';
import type { Chunk } from './chunk.ts';
import { indexAt } from './cpu-load.ts';

export const EXCEPTION_EVENT = 'jdk.JavaExceptionThrow';
/** In place of a stack's index. */
export const NO_STACK = -1;
/** A bound on memory, for one chunk. */
const MAX_INTERVALS = 100_000;

/**
 * Given the stacks of exception events, which end in constructors, gives those of the code that made each exception.
 * An Error has a second event, from its own constructor, which gets `NO_STACK`.
 */
export function creatorStacks(builder: ProfileBuilder, stackOf: () => number): () => number {
  const { functions, stacks } = builder.profile;
  function creatorOf(index: number): number {
    const frames = Array.from(stacks[index]);
    const leaf = () => functions[frames[frames.length - 2]];
    if (leaf().kind !== 'class') return index;
    const ownConstructor = `${tagValue(leaf())}.<init>`;
    const classFrame = frames.splice(-2);
    const dropWhile = (holds: (name: string) => boolean): void => {
      while (frames.length > 2 && holds(leaf().name)) frames.length -= 2;
    };
    dropWhile((name) => name.includes('.ThrowableTracer.'));
    if (leaf().name === 'java.lang.Error.<init>') return NO_STACK;
    dropWhile((name) => name.endsWith('.<init>') && name !== ownConstructor);
    dropWhile((name) => name === ownConstructor);
    return builder.stackIndex([...frames, ...classFrame]);
  }
  const creators: number[] = [];
  return () => {
    const index = stackOf();
    creators[index] ??= creatorOf(index);
    return creators[index];
  };
}

/**
 * From JDK 25 on, the recorder keeps only so many exception events a second, but still counts all exceptions. Returns
 * how many an event of some moment stands for, or nothing if the chunk does not have those counts.
 */
export function throttledScale(chunk: Chunk): ((ticks: number) => number) | undefined {
  const counts: { endTicks: number; created: number; events: number }[] = [];
  chunk.readEvents((row) => {
    if (row.type.name !== 'jdk.ExceptionStatistics') return undefined;
    return () => {
      if (counts.length === MAX_INTERVALS) return;
      counts.push({ endTicks: row.number('startTime'), created: row.number('throwables'), events: 0 });
    };
  });
  if (counts.length < 2) return undefined;
  counts.sort((a, b) => a.endTicks - b.endTicks);
  const last = counts.length - 1;
  chunk.readEvents((row) => {
    if (row.type.name !== EXCEPTION_EVENT) return undefined;
    return () => {
      const ticks = row.number('startTime');
      if (ticks <= counts[last].endTicks) counts[indexAt(counts, ticks)].events++;
    };
  });
  // Before the first count and after the last, an event stands for as many as those next to it.
  return (ticks) => {
    const index = Math.max(1, indexAt(counts, ticks));
    const { created, events } = counts[index];
    return events > 0 ? Math.max(1, (created - counts[index - 1].created) / events) : 1;
  };
}
