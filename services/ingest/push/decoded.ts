import type { Labels } from '../../../profile/labels.ts';
import type { LabelledRecording } from '../import/recording-batch.ts';
import type { ChunkReceipt } from '../import/recording-store.ts';

export interface PushedRecording extends LabelledRecording {
  /** Those of its labels that are not its samples' own. Default: all. */
  ofProcess?: Labels;
}

/** What a push holds, whatever its protocol. */
export interface DecodedPush {
  /** The same for a retry, and for no other push. */
  identity: (string | Uint8Array)[];
  recordings: PushedRecording[];
  /** The new parts of a flight recording. */
  chunks?: ChunkReceipt[];
  /** Earlier pushes held all of its chunks. */
  isRepeated?: boolean;
  /** Says what was left out. The protocols have no place for it in their replies, so it is logged. */
  notice?: string;
}
