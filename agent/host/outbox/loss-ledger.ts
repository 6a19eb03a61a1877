import type { Log } from '../../../runtime/log.ts';
import { attempt, type Folder } from '../folder.ts';
import { StateFile } from '../state-file.ts';
import type { Delivery } from '../stream/window.ts';
import { type Loss, LossList, type LossOwner } from './loss-list.ts';

const MARKED_AT_ONCE = 64;

interface Tally {
  windows: number;
  samples: number;
}

export interface LedgerState {
  dropped: Tally;
  setAside: Tally;
  lastProblem: { text: string; atMs: number };
  /** By run id: samples that the daemon lost and, by type, the agent's count of drops when they were last recorded. */
  losses: Record<string, { samples: number; agentDrops?: Record<string, number> }>;
  records: Loss[];
  /** Files that are counted as lost already. A kill may have come before their removal. */
  condemned: string[];
}

export interface LostWindow {
  fileName: string;
  runId: string;
  samples: number;
}

/** A record that is with the stream, and what it said when it left. */
export interface SentLoss {
  record: Loss;
  copy: Loss;
}

/** Counts what is lost on this host and keeps the records of it for the server, exactly once whenever it is killed. */
export class Ledger {
  readonly state: LedgerState;
  private readonly file: StateFile<LedgerState>;
  private readonly list: LossList;
  private readonly inFlight = new Set<Loss>();
  /** Those of services that the token does not cover. */
  private readonly held = new Set<Loss>();
  private isSaved = true;

  constructor(
    folder: Folder,
    private readonly log: Log,
  ) {
    const initial: LedgerState = {
      dropped: { windows: 0, samples: 0 },
      setAside: { windows: 0, samples: 0 },
      lastProblem: { text: '', atMs: 0 },
      losses: {},
      records: [],
      condemned: [],
    };
    this.file = new StateFile(folder, 'ledger.json', initial, log);
    this.state = this.file.state;
    // These were for a daemon that would not start again.
    this.state.records = this.state.records.filter(({ cause }) => cause !== 'undelivered');
    this.list = new LossList(this.state.records);
  }

  get deliverableCount(): number {
    return this.state.records.length - this.held.size;
  }

  /** Call `save` before the evidence of the loss is deleted. */
  record(owner: LossOwner, facts: Omit<Loss, keyof LossOwner>): void {
    this.list.add(owner, facts);
    this.isSaved = false;
  }

  /** Counts windows as lost, and saves that with their records. Their files may be removed afterwards. */
  countLost(windows: LostWindow[], fate: 'dropped' | 'setAside', problem: string): void {
    for (const { runId, samples } of windows) {
      this.state[fate].windows++;
      this.state[fate].samples += samples;
      this.lossesOf(runId).samples += samples;
    }
    this.state.condemned = windows.map(({ fileName }) => fileName);
    this.noteProblem(problem);
  }

  /** It is saved with the records, so that a window that is read again after a kill adds none. */
  noteAgentDrops(runId: string, type: string, samples: number): void {
    const losses = this.lossesOf(runId);
    losses.agentDrops = { ...losses.agentDrops, [type]: samples };
  }

  noteProblem(text: string): void {
    this.state.lastProblem = { text, atMs: Date.now() };
    this.isSaved = false;
    this.save();
  }

  /** The next record to send. It comes back to `putBack` or to `settle`. */
  take(pausedRuns: ReadonlySet<string> = new Set()): SentLoss | undefined {
    const waiting = this.state.records.filter(
      (loss) => !this.inFlight.has(loss) && !this.held.has(loss) && !pausedRuns.has(loss.runId),
    );
    const [record] = waiting;
    if (!record) return undefined;
    // Several at once, to spare the disk a sync for each.
    if (!record.wasSent) {
      for (const loss of waiting.slice(0, MARKED_AT_ONCE)) loss.wasSent = true;
      this.isSaved = false;
      this.save();
    }
    this.inFlight.add(record);
    return { record, copy: { ...record } };
  }

  putBack({ record }: SentLoss): void {
    this.inFlight.delete(record);
  }

  settle({ record, copy }: SentLoss, { outcome, reason }: Delivery): void {
    this.inFlight.delete(record);
    if (outcome === 'needs-other-token') {
      this.held.add(record);
      return;
    }
    const hasGrown = record.samples > copy.samples || record.toMs - record.fromMs > copy.toMs - copy.fromMs;
    if (hasGrown) return;
    this.list.remove(record);
    this.isSaved = false;
    if (outcome === 'rejected' || outcome === 'expired') {
      this.log.error(`The server did not take the record of a loss in ${record.service} (${record.cause}): ${reason}`);
    }
  }

  /** Forgets the counts of runs that are gone. */
  prune(keptRunIds: Set<string>): void {
    for (const runId of Object.keys(this.state.losses)) if (!keptRunIds.has(runId)) delete this.state.losses[runId];
  }

  /** On a full disk the counts live on in memory until a later call: sending and dropping must go on, to make room. */
  save(): void {
    if (this.isSaved) return;
    attempt(() => {
      this.file.save();
      this.isSaved = true;
    });
  }

  private lossesOf(runId: string): LedgerState['losses'][string] {
    this.state.losses[runId] ??= { samples: 0 };
    return this.state.losses[runId];
  }
}
