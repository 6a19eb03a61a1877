import type { CallTree } from '../call-tree.ts';
import type { FunctionTotals } from '../function-totals.ts';
import type { Tally } from './tally.ts';

export const VERDICTS = ['more', 'less', 'noise', 'unknown'] as const;
export type Verdict = (typeof VERDICTS)[number];

/** What counts as one observation. With `none`, differences are shown but not judged. */
export const METHODS = ['jvms', 'time-blocks', 'runs', 'none'] as const;
/** `paired` is blocks of time of JVMs that are on both sides, each held against itself. */
export type Method = (typeof METHODS)[number] | 'paired';

/** One JVM's weight, and the time that it took to gather it. */
export interface Load {
  weight: number;
  /** The part of it that is the JIT's. */
  jit?: number;
  /** Seconds or, where profiles do not say how long they took, their number. */
  exposure: number;
}

/** One of two selections. Keys are those of a `FrameTable` that both share. */
export interface Side {
  /** Of every JVM. */
  loads: Load[];
  /** Verdicts rest on these. */
  observed: Tally;
  /** The whole side's table, if `observed` holds only a part of it. Figures then come from here. */
  exact?: { weight: number; functions: FunctionTotals };
  /** Tells who calls whom. It may be trimmed, or hold only a part of the side. */
  tree: CallTree;
  /** Requests served while `loads` were gathered. */
  requests?: number;
}

/** A function's change. `change`, `low` and `high` are shares of the base's total, at the base's traffic. */
export interface Change {
  key: number;
  verdict: Verdict;
  baseShare: number;
  share: number;
  change: number;
  /** The 95% interval, unless nothing is judged. */
  low?: number;
  high?: number;
  pValue?: number;
  /** Why a difference that looks real is no finding. */
  caveat?: Caveat;
  /** In a comparison by request: the endpoint that holds most of a finding, if one does. */
  endpoint?: string;
  /** For a culprit: the keys of the functions of others' code in which its change lies. */
  through?: number[];
}

/**
 * - `moved`: the weight only moved between a caller and a callee, as when a method is inlined.
 * - `steady`: the cost stayed the same while traffic changed, as that of background work does.
 * - `unobserved`: the change lies in JVMs or times that the verdict did not look at.
 * - `alone`: it is all of the weight, which changed, and no other code shows whether traffic did.
 * - `quirk`: the weight may have moved from or to a caller, and there are too few JVMs to tell.
 * - `mix`: it runs for endpoints that only one side served, or a change in the mix of requests could explain it.
 */
export const CAVEATS = ['moved', 'steady', 'unobserved', 'alone', 'quirk', 'mix'] as const;
export type Caveat = (typeof CAVEATS)[number];

/** A change is a finding only if it is this share of the base's total, and this share of the function's own cost. */
export const LEAST_CHANGE = 0.002;
export const LEAST_GROWTH = 0.05;

export function isFinding({ verdict }: { verdict: Verdict }): boolean {
  return verdict === 'more' || verdict === 'less';
}
