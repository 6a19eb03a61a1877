import { setImmediate as nextTurn } from 'node:timers/promises';
import { processKey } from '../discovery/proc.ts';
import { attempt, causeOf, errorCode, type Folder } from '../folder.ts';
import type { HostIdentity } from '../identity/run-labels.ts';
import type { NodePods, SpoolOwner } from '../kubernetes/node-pods.ts';
import { describeRun } from './describe-run.ts';
import { isAlive } from './liveness.ts';
import { endAbruptly, ownerOf } from './records.ts';
import { Run, type RunContext } from './run.ts';
import { RunExits } from './run-exits.ts';
import { type RunInfo, readRunInfo } from './run-files.ts';
import { RunLosses } from './run-losses.ts';

export const RUN_ID = /^[\da-f]{32}$/;
/** Runs open at once. The rest wait in their spools; the limit for a user keeps one from crowding out the others. */
const MAX_RUNS = 4000;
const MAX_RUNS_A_USER = 1000;
const MAX_REMEMBERED = 10_000;
const UNGUARDED =
  'An earlier JVM of this service died in a stack walk, yet this one is in async mode. The crash guard needs a spool= that survives restarts';

export interface CollectorContext extends RunContext {
  host: HostIdentity;
  /** Called when a JVM comes, ends, or gives its first window. */
  onChange(): void;
  pods?: NodePods;
  /** Called when a pod's JVM has written its last window. The kubelet may soon delete it. */
  onPodEnd(): void;
}

export interface RunChoice {
  /** Picks the runs to follow. Default: all. */
  wanted?(info: RunInfo, id: string, ownerUid: number): boolean;
  owner?: SpoolOwner;
}

/** Moves windows from the spools of JVMs to the outbox. */
export class Collector {
  private readonly runs = new Map<string, { run: Run; uid: number }>();
  /** Runs that are over, in spools where nothing can be deleted. */
  private readonly leftBehind = new Set<string>();
  private readonly toldProblems = new Set<string>();
  private hasUnsavedRecords = false;
  /** A run has a backlog or has ended, so its originals should go at once. */
  private isBehind = false;

  private readonly exits: RunExits;

  constructor(private readonly context: CollectorContext) {
    this.exits = new RunExits(context.records.runs, context.outbox.ledger, context.pods);
  }

  /** Starts to follow the runs in a spool. */
  async follow(spool: Folder, choice: RunChoice = {}): Promise<void> {
    let parent: Folder | undefined;
    try {
      parent = spool.folder('v1');
      for (const id of parent.names()) {
        if (!RUN_ID.test(id) || this.runs.has(id) || this.leftBehind.has(id)) continue;
        await this.open(spool, parent, id, choice).catch((error) => this.tell(`${spool.shownPath}/v1/${id}`, error));
      }
    } catch (error) {
      this.tell(`${spool.shownPath}/v1`, error);
    } finally {
      parent?.close();
    }
  }

  /**
   * Deletes the originals of the copies that are safe. A healthy server soon has each, so the wait for the disk is needed
   * only while it is away or behind.
   */
  async finishRound(isUrgent: boolean): Promise<void> {
    const { outbox } = this.context;
    await outbox.windows.sync(isUrgent);
    // Saved before any original goes, so that a kill at any point repeats work and loses none.
    this.saveRecords();
    for (const { run } of this.runs.values()) run.deleteCopied();
    outbox.trim();
  }

  /** One turn for each run. Returns whether another round is due at once. */
  async collect(isThorough: boolean, onCopied: () => void): Promise<boolean> {
    const { onChange } = this.context;
    await this.finishRound(this.isBehind);
    if (isThorough && this.runs.size > 0) this.exits.watchKernel();
    const touched: { run: Run; state: ReturnType<Run['collect']> }[] = [];
    for (const { run } of this.runs.values()) {
      const hadWindow = run.record.lastWindowMs > 0;
      let state: ReturnType<Run['collect']> = 'copied';
      try {
        state = run.collect(isThorough);
      } catch (error) {
        this.tell(run.folder.shownPath, error);
      }
      if (state === 'idle') continue;
      touched.push({ run, state });
      if (state === 'over' || hadWindow !== run.record.lastWindowMs > 0) onChange();
      onCopied();
      await nextTurn();
    }
    this.hasUnsavedRecords = this.exits.report() || touched.length > 0;
    this.saveRecords();
    for (const { run, state } of touched) {
      if (state === 'over' && !run.removeFolder()) remember(this.leftBehind, run.id);
      if (state === 'over' || state === 'vanished') {
        run.close();
        this.runs.delete(run.id);
      }
    }
    this.isBehind = touched.some(({ state }) => state === 'more');
    return this.isBehind;
  }

  /** Ends the runs whose folder and process are both gone. Call it after looking at every spool. */
  endVanishedRuns(): void {
    for (const [id, record] of Object.entries(this.context.records.runs)) {
      if (record.end || this.runs.has(id) || isAlive(record.process, record.lastSignMs)) continue;
      endAbruptly(
        record,
        'Its spool went away before this daemon saw its last window',
        { cause: 'unknown' },
        this.context.log,
      );
      new RunLosses(id, record, this.context.outbox.ledger).noteAbruptEnd('spool_gone', Date.now());
      this.hasUnsavedRecords = true;
      this.context.onChange();
    }
  }

  openRuns(): Run[] {
    return Array.from(this.runs.values(), ({ run }) => run);
  }

  /** The processes whose runs are being followed. */
  processKeys(): Set<string> {
    return new Set(this.openRuns().map((run) => processKey(run.record.process)));
  }

  close(): void {
    for (const { run } of this.runs.values()) run.close();
    this.runs.clear();
  }

  /** Reports, once, why something cannot be collected. */
  tell(place: string, error: unknown): void {
    const problem = `Cannot collect from ${place}: ${causeOf(error)}`;
    if (errorCode(error) === 'ENOENT' || this.toldProblems.has(problem)) return;
    remember(this.toldProblems, problem);
    this.context.log.error(problem);
    this.context.outbox.ledger.noteProblem(problem);
  }

  private async open(spool: Folder, parent: Folder, id: string, { wanted, owner }: RunChoice): Promise<void> {
    const { records, host, pods, log, onChange, onPodEnd } = this.context;
    const folder = parent.folder(id);
    try {
      const { uid } = folder.stats();
      if (!this.hasRoomFor(uid)) return;
      const info = readRunInfo(folder);
      if (!info || wanted?.(info, id, uid) === false) return;
      const record = await describeRun(id, folder, info, { host, pods, owner }, records.runs[id]);
      if (!record) return;
      records.runs[id] = record;
      const run = new Run(id, spool.reopen(), folder, record, this.context, this.exits);
      this.runs.set(id, { run, uid });
      if (record.pod) run.watchForEnd(onPodEnd);
      const { service, pid, mode, warnings } = record.description;
      if (mode === 'async' && records.crashReason(ownerOf(record), service)) warnings.push(UNGUARDED);
      log.info({ instance: record.labels.instance, mode }, `Collecting from JVM ${pid} of ${service}`);
      for (const warning of warnings) log.warn(`JVM ${pid} of ${service}: ${warning}`);
      onChange();
    } finally {
      if (!this.runs.has(id)) attempt(() => folder.close());
    }
  }

  private saveRecords(): void {
    // First, since the records of runs say that these losses are dealt with.
    this.context.outbox.ledger.save();
    if (this.hasUnsavedRecords) this.context.records.save();
    this.hasUnsavedRecords = false;
  }

  private hasRoomFor(uid: number): boolean {
    if (this.runs.size < MAX_RUNS_A_USER) return true;
    const own = [...this.runs.values()].filter((other) => other.uid === uid).length;
    if (this.runs.size < MAX_RUNS && own < MAX_RUNS_A_USER) return true;
    this.tell(`all JVMs of user ${uid} at once`, `the limit is ${MAX_RUNS_A_USER} a user and ${MAX_RUNS} in all`);
    return false;
  }
}

function remember(memory: Set<string>, item: string): void {
  if (memory.size >= MAX_REMEMBERED) memory.clear();
  memory.add(item);
}
