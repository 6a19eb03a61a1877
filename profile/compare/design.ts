import { sum } from '../model.ts';
import { MINUTE_MS } from '../time.ts';
import type { Method, Side } from './comparison.ts';
import { effectiveCount } from './tally.ts';

export const WARM_UP_MS = 2 * MINUTE_MS;
/** JVMs of both sides together that show how far JVMs differ. */
export const LEAST_JVMS = 5;
export const LEAST_BLOCKS = 4;
const BLOCKS_A_JVM = 8;
/** The mean of more JVMs is sharp without pairing, which reads each one in blocks. */
const MAX_PAIRS = 20;
const PAIRED_SHARE = 0.95;

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.POSITIVE_INFINITY;
}

/**
 * How much of each JVM's start to leave out, given the age that each has reached (infinite if unknown). Short runs
 * on both sides are as cold as each other, and lose only their first third.
 */
export function warmUpFor(agesMs: number[][]): number {
  const [younger, older] = agesMs.map(median).sort((a, b) => a - b);
  return older <= 2 * younger ? Math.min(WARM_UP_MS, Math.round(younger / 3)) : WARM_UP_MS;
}

export function isWarmUp(
  window: { startMs: number; durationMs: number },
  runStartMs: number | null,
  warmUpMs: number,
): boolean {
  return warmUpMs > 0 && runStartMs !== null && window.startMs + window.durationMs / 2 < runStartMs + warmUpMs;
}

interface SeenJvm {
  /** Empty if it has no such label. */
  instance: string;
  runStartMs: number | null;
  weight: number;
  windows: number;
}

/** Whether nearly all weight is of a few JVMs that are on both sides, each for long enough to show its own noise. */
function arePaired(sides: SeenJvm[][]): boolean {
  const idOf = ({ instance, runStartMs }: SeenJvm): string => `${runStartMs} ${instance}`;
  const ids = sides.map(
    (jvms) => new Set(jvms.filter(({ instance, windows }) => instance && windows >= LEAST_BLOCKS).map(idOf)),
  );
  const weightOf = (jvms: SeenJvm[]): number => sum(jvms.map(({ weight }) => weight));
  return sides.every((jvms) => {
    const common = jvms.filter((jvm) => ids.every((ofSide) => ofSide.has(idOf(jvm))));
    return jvms.length <= MAX_PAIRS && weightOf(common) > PAIRED_SHARE * weightOf(jvms);
  });
}

/** Takes the JVMs of each side. */
export function methodOf(sides: SeenJvm[][]): Exclude<Method, 'none'> {
  return arePaired(sides) ? 'paired' : methodFor(sides.map((jvms) => jvms.map(({ weight }) => weight)));
}

/** Takes the weight of each JVM of each side, where they are different ones. */
export function methodFor(weights: number[][]): Exclude<Method, 'none'> {
  const [base, query] = weights.map(effectiveCount);
  return Math.round(base + query) >= LEAST_JVMS ? 'jvms' : 'time-blocks';
}

/** Whether the sides have enough observations for a method. */
export function areEnough(sides: Pick<Side, 'observed'>[], method: Method): boolean {
  const [base, query] = sides.map(({ observed }) => observed.count);
  const fewer = Math.min(base, query);
  return method === 'jvms' ? fewer > 0 && base + query >= LEAST_JVMS : fewer >= LEAST_BLOCKS;
}

/** Splits one JVM's parts into observations: one of them all, or a few of consecutive ones. */
export function observationsOf<Part extends { startMs: number }>(parts: Part[], method: Method): Part[][] {
  const count = Math.min(parts.length, method === 'time-blocks' || method === 'paired' ? BLOCKS_A_JVM : 1);
  const sorted = parts.toSorted((a, b) => a.startMs - b.startMs);
  const edge = (block: number): number => Math.round((block * parts.length) / count);
  return Array.from({ length: count }, (_, block) => sorted.slice(edge(block), edge(block + 1)));
}

/** At most `limit` items, scattered by a hash of their ids: JVMs that start together are often alike. */
export function someOf<Item>(items: Item[], idOf: (item: Item) => number, limit: number): Item[] {
  const place = (item: Item): number => Math.imul(idOf(item), 0x9e3779b1);
  return items.toSorted((a, b) => place(a) - place(b)).slice(0, limit);
}
