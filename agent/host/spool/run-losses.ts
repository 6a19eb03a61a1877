import type { LossCause } from '../../../profile/loss-causes.ts';
import { sum } from '../../../profile/model.ts';
import { fixedUnit, isCounted, OWN_TYPES } from '../../../profile/profile-types.ts';
import type { TimeRange } from '../../../profile/time.ts';
import type { Ledger } from '../outbox/loss-ledger.ts';
import type { LossOwner } from '../outbox/loss-list.ts';
import type { RunRecord } from './records.ts';
import type { Eviction, RunEnd } from './run-files.ts';
import type { SpoolWindow } from './spool-window.ts';

/** A type with no window in this many was probably not being sampled. */
const RECENT_WINDOWS = 6;

type Numbered = SpoolWindow & { type: string; sequence: number };

const isOwnType = (type: string): boolean => fixedUnit(type) !== undefined;

/** For tables whose keys come from the names of files. */
function lookUp<Value>(table: Record<string, Value> | undefined, type: string): Value | undefined {
  return table && Object.hasOwn(table, type) ? table[type] : undefined;
}

export function lossOwnerOf(runId: string, { description, labels }: RunRecord, type: string): LossOwner {
  return { runId, type, service: description.service, labels, runStartMs: description.startMs };
}

/**
 * Works out when a run lost samples. An agent only counts its drops since it began, and gives that count in each
 * window. It deletes its oldest windows, so they were in the gap that the sequence numbers show.
 */
export class RunLosses {
  constructor(
    private readonly runId: string,
    private readonly run: RunRecord,
    private readonly ledger: Ledger,
  ) {}

  /** Whether the window is in the counts already. After a kill, one may be copied a second time. */
  hasCounted({ type, sequence }: Numbered): boolean {
    return sequence < this.nextSequence(type);
  }

  /** What the agent dropped in the window's own time, as when it ran out of memory. */
  droppedWithin(window: Numbered): number {
    return this.gapFor(window) ? 0 : this.unreported(window.type, window.droppedSamplesOfType);
  }

  /** Call it once for each window, in order, when its copy is made. */
  noteWindow(window: Numbered): void {
    const { run } = this;
    const { type, sequence, startMs, durationMs } = window;
    if (!isOwnType(type)) return;
    const gap = this.gapFor(window);
    if (gap) {
      run.gaps[type] = gap;
      this.recordDrops(type, window.droppedSamplesOfType, sequence, gap);
    } else {
      delete run.gaps[type];
    }
    run.reportedDrops[type] = Math.max(this.reported(type), window.droppedSamplesOfType);
    run.lastSequences[type] = sequence;
    run.lastEndsMs[type] = startMs + durationMs;
    if (type === 'cpu') this.noteUntimed(window);
  }

  /** Takes samples that the agent counts as dropped for delivered. */
  excuse(type: string, samples: number): void {
    if (isOwnType(type)) this.run.reportedDrops[type] = this.reported(type) + samples;
  }

  noteUnreadable(type: string, sequence: number, writtenMs: number): void {
    if (!isOwnType(type)) return;
    this.record(type, 'unreadable', sequence, { fromMs: writtenMs - this.run.windowMs, toMs: writtenMs });
  }

  /** Records the drops that came too late for a window to report. */
  noteLastDrops({ endMs, droppedSamples, droppedByType }: RunEnd): void {
    const lastDrops = (type: string): TimeRange => this.openGap(type) ?? { fromMs: this.lastEndMs(type), toMs: endMs };
    for (const { name: type } of OWN_TYPES) {
      this.recordDrops(type, droppedByType[type] ?? 0, this.nextSequence(type), lastDrops(type));
    }
    const sampledTypes = OWN_TYPES.map(({ name }) => name).filter((type) => !isCounted(type));
    const rest = droppedSamples - sum(sampledTypes.map((type) => this.reported(type)));
    if (rest <= 0) return;
    // Only the total is known, so it is the number of a type only if there was no other.
    const types = orCpu(sampledTypes.filter((type) => this.nextSequence(type) > 0));
    for (const type of types) {
      const sequence = this.nextSequence(type);
      if (types.length === 1) this.recordDrops(type, this.reported(type) + rest, sequence, lastDrops(type));
      else this.record(type, 'agent_spool', sequence, lastDrops(type));
    }
  }

  noteEviction({ endMs, types }: Eviction): void {
    for (const type of types.filter(isOwnType)) {
      this.record(type, 'evicted', this.nextSequence(type), { fromMs: this.lastEndMs(type), toMs: endMs });
    }
  }

  /** Records the time from the run's last sign of life, for the types that it was sampling. */
  noteAbruptEnd(cause: 'killed' | 'spool_gone', toMs: number): void {
    const { lastEndsMs, lastSignMs, windowMs, isSamplingOff } = this.run;
    if (isSamplingOff) return;
    const recent = Object.keys(lastEndsMs).filter((type) => lastEndsMs[type] > lastSignMs - RECENT_WINDOWS * windowMs);
    for (const type of orCpu(recent)) this.record(type, cause, this.nextSequence(type), { fromMs: lastSignMs, toMs });
  }

  /** One record grows for as long as each window has such threads. */
  private noteUntimed({ untimedThreads, sequence, startMs, durationMs }: Numbered): void {
    const since = untimedThreads > 0 ? (this.run.untimedSince ?? { sequence, fromMs: startMs }) : undefined;
    this.run.untimedSince = since;
    if (since) this.record('cpu', 'untimed_threads', since.sequence, { ...since, toMs: startMs + durationMs });
  }

  /** The gap that the drops which this window newly reports were in, if any. */
  private gapFor({ type, sequence, startMs }: Numbered): RunRecord['gaps'][string] | undefined {
    if (!isOwnType(type)) return undefined;
    const open = this.openGap(type);
    const missing = sequence - this.nextSequence(type);
    if (missing <= 0) return open;
    const earliestMs = open?.fromMs ?? this.lastEndMs(type);
    // A clock that was set back leaves no time between the two windows.
    const fromMs = earliestMs < startMs ? earliestMs : startMs - missing * this.run.windowMs;
    return { fromMs, toMs: startMs, seenMs: Date.now() };
  }

  /** A deletion is counted in the next window that is written, so all are once a window has ended after the gap was seen. */
  private openGap(type: string): RunRecord['gaps'][string] | undefined {
    const gap = this.run.gaps[type];
    return gap && this.lastEndMs(type) <= gap.seenMs ? gap : undefined;
  }

  private recordDrops(type: string, droppedOfType: number, sequence: number, time: TimeRange): void {
    const samples = this.unreported(type, droppedOfType);
    if (samples === 0) return;
    this.record(type, 'agent_spool', sequence, time, samples);
    this.ledger.noteAgentDrops(this.runId, type, droppedOfType);
  }

  private record(type: string, cause: LossCause, sequence: number, { fromMs, toMs }: TimeRange, samples = 0): void {
    this.ledger.record(lossOwnerOf(this.runId, this.run, type), { cause, sequence, fromMs, toMs, samples });
  }

  private unreported(type: string, droppedOfType: number): number {
    return Math.max(0, droppedOfType - this.reported(type));
  }

  private reported(type: string): number {
    const recorded = lookUp(this.ledger.state.losses[this.runId]?.agentDrops, type) ?? 0;
    return Math.max(recorded, lookUp(this.run.reportedDrops, type) ?? 0);
  }

  private nextSequence(type: string): number {
    return (lookUp(this.run.lastSequences, type) ?? -1) + 1;
  }

  private lastEndMs(type: string): number {
    return this.run.lastEndsMs[type] ?? this.run.agentStartMs;
  }
}

function orCpu(types: string[]): string[] {
  return types.length > 0 ? types : ['cpu'];
}
