import type { Labels } from '../../../profile/labels.ts';
import type { FunctionInfo, Stack } from '../../../profile/model.ts';
import type { SignalValues } from '../../../profile/signals.ts';
import type { TagColumn } from '../../../profile/tags.ts';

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
  signals?: SignalValues;
  /** Makes the window a record of loss alone, with `NO_ENTRIES`. */
  lossCause?: string;
}

/** Like a `Profile`, but it makes up only the stacks that must be sent, and their functions. */
export interface LazyProfile {
  counts: number[];
  weights: number[];
  /** With their tags as frames, a pool at the root and a class at the leaf. */
  stacks: { at(index: number): Stack | undefined };
  functions: { at(index: number): FunctionInfo | undefined };
  tags: TagColumn[];
  /** Two words for each stack, without its tags, and for each function. See fingerprints.ts. */
  stackFingerprints: Int32Array;
  functionFingerprints: Int32Array;
  /** Roughly the memory that it keeps in use. */
  heldBytes: number;
}

export interface OutgoingWindow extends WindowHeader {
  profile: LazyProfile;
}

export const NO_ENTRIES: Pick<OutgoingWindow, 'profile'> = {
  profile: {
    counts: [],
    weights: [],
    stacks: [],
    functions: [],
    tags: [],
    stackFingerprints: new Int32Array(),
    functionFingerprints: new Int32Array(),
    heldBytes: 0,
  },
};

/** A copy of a window without its profile, which would fill the memory while the server holds many windows. */
export type SentWindow<Window extends OutgoingWindow = OutgoingWindow> = WindowHeader &
  (Window extends unknown ? Omit<Window, 'profile'> : never);

export type Delivery = {
  outcome: 'stored' | 'duplicate' | 'rejected' | 'expired' | 'needs-other-token';
  reason: string;
};

/** Where a stream gets its windows. Each one taken comes back exactly once, to `settle` or to `putBack`. */
export interface WindowSource<Window extends OutgoingWindow = OutgoingWindow> {
  /** The next window of a run that is not paused. After giving none, call the client's `wake` when there are more. */
  take(pausedRuns: ReadonlySet<string>): Window | undefined;
  settle(window: SentWindow<Window>, delivery: Delivery): void;
  /** The window must be sent again later. */
  putBack(window: SentWindow<Window>): void;
}
