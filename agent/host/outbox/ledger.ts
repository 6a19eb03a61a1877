import type { Log } from '../../../runtime/log.ts';
import { attempt, type Folder } from '../folder.ts';
import { StateFile } from '../state-file.ts';

interface Tally {
  windows: number;
  samples: number;
}

interface Losses {
  samples: number;
  unreported: number;
  unreportedOfOthers?: Record<string, number>;
}

/** Changes what is left to report for a type, and returns what it was. */
function changeUnreported(losses: Losses, type: string, change: (before: number) => number): number {
  const others = new Map(Object.entries(losses.unreportedOfOthers ?? {}));
  const before = type === 'cpu' ? losses.unreported : (others.get(type) ?? 0);
  if (type === 'cpu') losses.unreported = change(before);
  else losses.unreportedOfOthers = Object.fromEntries(others.set(type, change(before)));
  return before;
}

interface LedgerState {
  dropped: Tally;
  setAside: Tally;
  lastProblem: { text: string; atMs: number };
  /** By run id: samples that the daemon lost, and those of them that no window reports yet, for `cpu` and the rest. */
  losses: Record<string, Losses>;
  /** By file name: the losses that a window reports, fixed when it is first sent so that a resend says the same. */
  carried: Record<string, number>;
  /** Files that are counted as lost already. A kill may have come before their removal. */
  condemned: string[];
}

export interface LostWindow {
  fileName: string;
  runId: string;
  type: string;
  samples: number;
  /** What the JVM had lost before this window, which the window would have reported. */
  droppedSamples: number;
}

/** Counts what the daemon loses, exactly once whenever it is killed. */
export class Ledger {
  readonly state: LedgerState;
  private readonly file: StateFile<LedgerState>;

  constructor(folder: Folder, log: Log) {
    const initial: LedgerState = {
      dropped: { windows: 0, samples: 0 },
      setAside: { windows: 0, samples: 0 },
      lastProblem: { text: '', atMs: 0 },
      losses: {},
      carried: {},
      condemned: [],
    };
    this.file = new StateFile(folder, 'ledger.json', initial, log);
    this.state = this.file.state;
  }

  /** Counts windows as lost. Their files may be removed afterwards. */
  condemn(windows: LostWindow[], fate: 'dropped' | 'expired' | 'setAside', problem: string): void {
    const { state } = this;
    const tally = fate === 'setAside' ? state.setAside : state.dropped;
    for (const { fileName, runId, type, samples, droppedSamples } of windows) {
      tally.windows++;
      tally.samples += samples;
      state.losses[runId] ??= { samples: 0, unreported: 0 };
      state.losses[runId].samples += samples;
      const lost = samples + droppedSamples + (state.carried[fileName] ?? 0);
      // No query reaches back to an expired window, so a later one must not warn of its loss.
      if (fate !== 'expired') changeUnreported(state.losses[runId], type, (before) => before + lost);
      delete state.carried[fileName];
    }
    state.condemned = windows.map(({ fileName }) => fileName);
    this.noteProblem(problem);
  }

  noteProblem(text: string): void {
    this.state.lastProblem = { text, atMs: Date.now() };
    this.save();
  }

  /** The lost samples that this window is to report. */
  carry({ fileName, runId, type }: LostWindow): number {
    const { carried, losses } = this.state;
    const lost = losses[runId] && carried[fileName] === undefined ? changeUnreported(losses[runId], type, () => 0) : 0;
    if (lost > 0) {
      carried[fileName] = lost;
      this.save();
    }
    return carried[fileName] ?? 0;
  }

  /** Forgets the windows and runs that are gone. */
  prune(hasFile: (fileName: string) => boolean, hasRun: (runId: string) => boolean): void {
    const { carried, losses } = this.state;
    for (const fileName of Object.keys(carried)) if (!hasFile(fileName)) delete carried[fileName];
    for (const runId of Object.keys(losses)) if (!hasRun(runId)) delete losses[runId];
  }

  /** On a full disk the counts live on in memory: sending and dropping must go on, to make room. */
  private save(): void {
    attempt(() => this.file.save());
  }
}
