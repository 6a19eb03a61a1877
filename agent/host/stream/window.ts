import type { Labels } from '../../../profile/labels.ts';
import type { FunctionInfo, Stack } from '../../../profile/model.ts';

/** The fields of the protocol's `Window` that are not about single stacks. */
export interface WindowHeader {
  /** 32 hex digits. */
  runId: string;
  sequence: number;
  type: string;
  /** Needed only for a type that is not built in. */
  unit?: string;
  service: string;
  labels: Labels;
  runStartMs: number;
  startMs: number;
  durationMs: number;
  period: number;
  failedSamples: number;
  droppedSamples: number;
  /** Makes the window a record of loss alone, with `NO_ENTRIES`. */
  lossCause?: string;
}

/** Like a `Profile`, but it makes up only the stacks that ingest asks for, and their functions. */
export interface LazyProfile {
  counts: number[];
  weights: number[];
  stacks: { at(index: number): Stack | undefined };
  functions: { at(index: number): FunctionInfo | undefined };
  /** Writes, at a word offset, the digest of a function of a stack that `stacks` gave. */
  copyDigest(functionIndex: number, target: Int32Array, offset: number): void;
}

export interface OutgoingWindow extends WindowHeader {
  profile: LazyProfile;
  /** As `stackIds` gives them. */
  ids: Uint8Array;
}

export const NO_ENTRIES: Omit<OutgoingWindow, keyof WindowHeader> = {
  profile: { counts: [], weights: [], stacks: [], functions: [], copyDigest: () => {} },
  ids: new Uint8Array(),
};

export type Delivery = {
  outcome: 'stored' | 'duplicate' | 'rejected' | 'expired' | 'needs-other-token';
  reason: string;
};

/** Where a stream gets its windows. Each one taken comes back exactly once, to `settle` or to `putBack`. */
export interface WindowSource<Window extends OutgoingWindow = OutgoingWindow> {
  /** The next window to send. After giving none, call the client's `wake` when there are more. */
  take(): Window | undefined;
  settle(window: Window, delivery: Delivery): void;
  /** The window must be sent again later. */
  putBack(window: Window): void;
}
