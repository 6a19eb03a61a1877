import type { ExitCause } from '../../../profile/exit-causes.ts';
import type { LossCause } from '../../../profile/loss-causes.ts';
import { fixedUnit } from '../../../profile/profile-types.ts';
import { SECOND_MS, type TimeRange } from '../../../profile/time.ts';
import { UNKNOWN_SERVICE } from '../identity/service-name.ts';
import type { WindowHeader } from '../stream/window.ts';

/** Whose samples they were. */
export type LossOwner = Pick<WindowHeader, 'runId' | 'type' | 'unit' | 'service' | 'labels' | 'runStartMs'>;

/** Samples that will never be stored. The server keeps one record for each run, type, cause and sequence. */
export interface Loss extends LossOwner, TimeRange {
  /** A record of the type `exits` is no loss, but travels as one. */
  cause: LossCause | ExitCause;
  /** That of a window, so that it is unique with no counter to keep. */
  sequence: number;
  /** 0 if their number is unknown. */
  samples: number;
  /** The server may have it. It can still grow, but would count twice if it were merged into another. */
  wasSent?: boolean;
}

export const MAX_LOSSES = 5000;
/** The protocol's limit on a record's samples and milliseconds. */
const MAX_UINT32 = 2 ** 32 - 1;
/** Windows follow one another to within this. */
const NEIGHBOUR_GAP_MS = SECOND_MS;

const runKey = ({ runId, type, cause }: Loss): string => `${runId} ${type} ${cause}`;

/** What records must share to be merged when the list is full. Each gives up more than the one before. */
const MERGE_KEYS = [
  runKey,
  ({ service, type, cause }: Loss): string => `${type} ${cause} ${service}`,
  ({ type, cause }: Loss): string => `${fixedUnit(type) ? type : ''} ${cause}`,
];

function canContinue(earlier: Loss, next: Loss): boolean {
  return (
    next.fromMs <= earlier.toMs + NEIGHBOUR_GAP_MS &&
    next.toMs >= earlier.fromMs - NEIGHBOUR_GAP_MS &&
    earlier.samples + next.samples <= MAX_UINT32
  );
}

function mergeInto(target: Loss, other: Loss): void {
  target.samples += other.samples;
  target.fromMs = Math.min(target.fromMs, other.fromMs);
  target.toMs = Math.max(target.toMs, other.toMs);
  if (target.runId === other.runId) return;
  if (target.service !== other.service) target.service = UNKNOWN_SERVICE;
  target.labels = Object.fromEntries(
    Object.entries(target.labels).filter(([name, value]) => other.labels[name] === value),
  );
}

/** A record as the protocol has it: a window with a cause. */
export function headerOfLoss({ cause, fromMs, toMs, samples, wasSent, ...names }: Loss): WindowHeader {
  const durationMs = Math.min(toMs - fromMs, MAX_UINT32);
  const startMs = toMs - durationMs;
  return { ...names, lossCause: cause, startMs, durationMs, period: 0, failedSamples: 0, droppedSamples: samples };
}

/** The records that await delivery, oldest first. It stays within `MAX_LOSSES` by merging, and drops none. */
export class LossList {
  private newest: Map<string, Loss>;

  /** It changes `losses` in place. */
  constructor(readonly losses: Loss[]) {
    this.newest = new Map(losses.map((loss) => [runKey(loss), loss]));
  }

  add(owner: LossOwner, facts: Omit<Loss, keyof LossOwner>): void {
    const { runId, type, unit, service, labels, runStartMs } = owner;
    const fromMs = Math.max(0, Math.floor(facts.fromMs));
    const toMs = Math.max(fromMs + 1, Math.ceil(facts.toMs));
    const loss = { ...facts, runId, type, unit, service, labels, runStartMs, fromMs, toMs };
    const earlier = this.newest.get(runKey(loss));
    if (earlier && canContinue(earlier, loss)) {
      mergeInto(earlier, loss);
      return;
    }
    this.losses.push(loss);
    this.newest.set(runKey(loss), loss);
    if (this.losses.length > MAX_LOSSES) this.shrink();
  }

  remove(loss: Loss): void {
    this.losses.splice(this.losses.indexOf(loss), 1);
    if (this.newest.get(runKey(loss)) === loss) this.newest.delete(runKey(loss));
  }

  /** Merges the oldest records until a quarter of the room is free. */
  private shrink(): void {
    for (const keyOf of MERGE_KEYS) {
      let excess = this.losses.length - MAX_LOSSES * 0.75;
      const targets = new Map<string, Loss>();
      for (const loss of this.losses.splice(0)) {
        const target = targets.get(keyOf(loss));
        if (target && excess > 0 && !loss.wasSent) {
          mergeInto(target, loss);
          excess--;
          continue;
        }
        this.losses.push(loss);
        if (!loss.wasSent) targets.set(keyOf(loss), loss);
      }
    }
    this.newest = new Map(this.losses.map((loss) => [runKey(loss), loss]));
  }
}
