import type { LabelledRecording } from '../recording-store.ts';

/** What a push holds, whatever its protocol. */
export interface DecodedPush {
  /** The same for a retry, and for no other push. */
  identity: (string | Uint8Array)[];
  recordings: LabelledRecording[];
  /** Says what was left out. The protocols have no place for it in their replies, so it is logged. */
  notice?: string;
}
