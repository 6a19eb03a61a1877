import type { Labels } from '../../profile/labels.ts';
import type { FunctionInfo, Stack } from '../../profile/model.ts';
import type { NumberedFunctions } from './known-functions.ts';

/** Functions that are made only on demand. */
export interface FunctionList {
  /** As `functionDigests` gives them. */
  digests: Int32Array;
  at(index: number): FunctionInfo;
}

/** A stack's content, already checked against its id. */
export interface SuppliedStack {
  functions: FunctionInfo[] | FunctionList | NumberedFunctions;
  frames: Stack;
}

/** A checked window on its way into the store. (`runId`, `sequence`, `type`) is its identity. */
export interface NewWindow {
  runId: Uint8Array;
  sequence: number;
  /** Its sender is limited to some services, and must neither see nor make the receipts of another's run. */
  hasOwnReceipt?: boolean;
  type: string;
  unit: string;
  labels: Labels;
  /** 0 if unknown. */
  runStartMs: number;
  startMs: number;
  /** Where it starts instead if `startMs` is far ahead or older than retention. */
  fallbackStartMs: number;
  /** If it is older than retention, it is dropped rather than moved: a daemon's backlog would become a spike now. */
  canExpire?: boolean;
  durationMs: number;
  period: number;
  stackIds: BigInt64Array;
  counts: ArrayLike<number>;
  weights: ArrayLike<number>;
  failedSamples: number;
  droppedSamples: number;
  /** The stacks whose content is at hand, by position among the ids. */
  supplied: Map<number, SuppliedStack>;
}

export type WriteResult =
  | { outcome: 'stored'; startMs: number; isMoved: boolean; isOverQuota: boolean }
  /** `startMs` is where the first stored window of that run and type went. */
  | { outcome: 'duplicate'; startMs: number }
  | { outcome: 'expired'; startMs: number; keptFromMs: number }
  | { outcome: 'needs-stacks'; positions: number[] };

/** What one service may add in one day. */
export interface Quotas {
  series: number;
  stacks: number;
  functions: number;
}

/** Views 8-byte stack ids as the signed numbers that Postgres stores. */
export function idsOf(bytes: Uint8Array): BigInt64Array {
  return new BigInt64Array(new Uint8Array(bytes).buffer);
}
