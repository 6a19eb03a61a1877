import type { Labels } from '../labels.ts';
import type { Profile } from '../model.ts';
import type { SignalValues } from '../signals.ts';

/** For a file, and again once it is unzipped. */
export const MAX_IMPORT_BYTES = 256 << 20;
/** For a file that counts samples and does not say how often they were taken. */
export const DEFAULT_RATE_HZ = 100;

/** The part of a profile that falls in one stretch of time and has one set of labels. It becomes a window. */
export interface Slice {
  /** From the start of the file. */
  offsetMs: number;
  durationMs: number;
  labels: Labels;
  /** Indexes into the profile's stacks, with the samples and the weight that each has here. */
  stacks: ArrayLike<number>;
  counts: ArrayLike<number>;
  weights: ArrayLike<number>;
  /** For each of those entries, the number of its set of tags. A stack may then have several. */
  tagSets?: ArrayLike<number>;
  signals?: SignalValues;
}

export interface TypedProfile {
  type: string;
  unit: string;
  /** The usual weight of one sample. */
  period: number;
  profile: Profile;
  /** They add up to `profile`. Without them, it is one window that spans the file. */
  slices?: Slice[];
  /** Those of that one window, if tags tell some samples of a stack apart. */
  entries?: Pick<Slice, 'stacks' | 'counts' | 'weights' | 'tagSets'>;
  /** The sets of tags, by number. */
  tagSets?: Labels[];
}

/** Profiles that were recorded together. A type may repeat. */
export interface Recording {
  /** 0 if unknown. */
  startMs: number;
  durationMs: number;
  profiles: TypedProfile[];
}

/** What a file holds, in our terms. */
export interface ImportedFile extends Recording {
  format: 'pprof' | 'collapsed' | 'jfr';
  /** Sample types that were left out, and why. */
  skipped: { type: string; reason: string }[];
  /** What a reader must know before trusting its numbers. */
  warnings?: string[];
}
