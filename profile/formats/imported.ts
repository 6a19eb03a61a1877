import type { Profile } from '../model.ts';

export interface TypedProfile {
  type: string;
  unit: string;
  /** The usual weight of one sample. */
  period: number;
  profile: Profile;
}

/** What a file holds, in our terms. */
export interface ImportedFile {
  format: 'pprof' | 'collapsed';
  /** 0 if the file does not say. */
  startMs: number;
  durationMs: number;
  profiles: TypedProfile[];
  /** Sample types that were left out, and why. */
  skipped: { type: string; reason: string }[];
}
