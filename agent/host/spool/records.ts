import type { ExitCause } from '../../../profile/exit-causes.ts';
import type { JvmDescription } from '../../../profile/jvm-description.ts';
import type { Labels } from '../../../profile/labels.ts';
import { DAY_MS, HOUR_MS, type TimeRange } from '../../../profile/time.ts';
import type { Log } from '../../../runtime/log.ts';
import type { Folder } from '../folder.ts';
import type { Manifest } from '../identity/manifest.ts';
import type { PodIdentity } from '../identity/run-labels.ts';
import { StateFile } from '../state-file.ts';
import type { RunProcess } from './liveness.ts';
import type { RunExit } from './run-files.ts';

export interface RunRecord {
  description: JvmDescription;
  labels: Labels;
  /** What its agent looks for in `stopped`, if that is not the service's name. */
  agentName?: string;
  isSamplingOff?: boolean;
  ownerUid: number;
  process: RunProcess;
  /** Both are kept because the JVM's files may be replaced or out of reach later. */
  manifest: Manifest;
  applicationName?: string;
  /** Kept so that the run's name and labels hold, whatever becomes of its pod or of the API. */
  pod?: PodIdentity;
  windowMs: number;
  agentStartMs: number;
  /** When the agent started, or last wrote a window or another sign of life. */
  lastSignMs: number;
  lastWindowMs: number;
  /** By type, the newest window in the counts below, and its end. */
  lastSequences: Record<string, number>;
  lastEndsMs: Record<string, number>;
  samples: number;
  failedSamples: number;
  /** Lost inside the JVM. */
  droppedSamples: number;
  /** By type, how many of them are reported. */
  reportedDrops: Record<string, number>;
  /** By type, the time of windows that are missing, while the agent has yet to report all their samples. */
  gaps: Record<string, TimeRange & { seenMs: number }>;
  evictedWindows: number;
  /** The most threads that had no CPU timer in one window. */
  untimedThreads?: number;
  /** The first of the latest windows, if they all had such threads. */
  untimedSince?: { sequence: number; fromMs: number };
  end?: {
    atMs: number;
    isAbrupt: boolean;
    lostMs: number;
    reason: string;
    /** Until the exit is in the ledger: its cause so far, and when the daemon saw it. */
    unreported?: { cause: ExitCause; seenMs: number };
  };
}

/** Ends a run that gave no last window, and returns when. Had it lived longer than a window, it would have written another. */
export function endAbruptly(record: RunRecord, reason: string, exit: RunExit, log: Log): number {
  const { pid, service } = record.description;
  const unseenMs = Math.round(Math.max(0, Math.min((exit.atMs ?? Date.now()) - record.lastSignMs, record.windowMs)));
  const lostMs = record.isSamplingOff ? 0 : unseenMs;
  const unreported = { cause: exit.cause, seenMs: Date.now() };
  record.end = { atMs: record.lastSignMs + unseenMs, isAbrupt: true, lostMs, reason, unreported };
  const loss = record.isSamplingOff ? 'while switched off' : `losing up to ${lostMs / 1000} s`;
  log.warn(`JVM ${pid} of ${service} ended abruptly, ${loss}. ${reason}.`);
  return record.end.atMs;
}

export function untimedWarning(threads: number): string {
  return `Up to ${threads} of its threads had no CPU timer, so their CPU is in [unsampled]. Each timer takes one of its user's pending signals: raise that limit (ulimit -i, or LimitSIGPENDING=), and check that seccomp allows timer_create.`;
}

/** Whose JVM it is. A pod with a user namespace has another uid each time, so there the pod's namespace counts. */
export interface JvmOwner {
  uid: number;
  namespace?: string;
}

export function ownerOf({ ownerUid, pod }: RunRecord): JvmOwner {
  return { uid: ownerUid, namespace: pod?.labels.namespace };
}

function crashKey({ uid, namespace }: JvmOwner, service: string): string {
  return `${namespace ? `namespace/${namespace}` : uid}:${service}`;
}

interface RecordsState {
  runs: Record<string, RunRecord>;
  /** By owner and service, so that one owner's spool cannot change how another's JVMs are sampled. */
  crashes: Record<string, { reason: string; atMs: number }>;
}

const CRASH_MEMORY_MS = 7 * DAY_MS;
const MAX_CRASHES = 1000;
const MAX_ENDED_RUNS = 200;

/** What the daemon remembers of runs, and of crashes in a stack walk. */
export class RunRecords {
  readonly runs: Record<string, RunRecord>;
  private readonly file: StateFile<RecordsState>;

  constructor(folder: Folder, log: Log) {
    this.file = new StateFile<RecordsState>(folder, 'runs.json', { runs: {}, crashes: {} }, log);
    this.runs = this.file.state.runs;
  }

  noteCrash(owner: JvmOwner, service: string, reason: string): void {
    this.file.state.crashes[crashKey(owner, service)] = { reason, atMs: Date.now() };
  }

  /** Why this service's JVMs should be sampled in safepoint mode, if they should. */
  crashReason(owner: JvmOwner, service: string): string | undefined {
    const crash = this.file.state.crashes[crashKey(owner, service)];
    return crash && Date.now() - crash.atMs < CRASH_MEMORY_MS ? crash.reason : undefined;
  }

  /** Forgets a run an hour after it ends, or a day after an abrupt end. */
  prune(): void {
    const { crashes } = this.file.state;
    const ended = Object.entries(this.runs).flatMap(([runId, { end }]): [string, number][] =>
      end ? [[runId, end.atMs + (end.isAbrupt ? DAY_MS : HOUR_MS)]] : [],
    );
    forget(this.runs, ended, MAX_ENDED_RUNS);
    const crashed = Object.entries(crashes).map(([key, { atMs }]): [string, number] => [key, atMs + CRASH_MEMORY_MS]);
    forget(crashes, crashed, MAX_CRASHES);
  }

  /** This happens in most rounds, so it waits for the disk only while there is a crash to remember. */
  save(): void {
    this.file.save(Object.keys(this.file.state.crashes).length > 0);
  }
}

function forget(table: Record<string, unknown>, expiriesMs: [key: string, expiryMs: number][], keep: number): void {
  for (const [rank, [key, expiryMs]] of expiriesMs.sort((a, b) => b[1] - a[1]).entries()) {
    if (rank >= keep || expiryMs < Date.now()) delete table[key];
  }
}
