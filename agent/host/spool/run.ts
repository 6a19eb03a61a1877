import { type FSWatcher, lstatSync, rmdirSync, watch } from 'node:fs';
import { UserError } from '../../../profile/errors.ts';
import { EXIT_CAUSES } from '../../../profile/exit-causes.ts';
import { ATTACHED_LATE_LABEL, type Labels, MODE_LABEL } from '../../../profile/labels.ts';
import { sum } from '../../../profile/model.ts';
import { fixedUnit, isCounted } from '../../../profile/profile-types.ts';
import type { Log } from '../../../runtime/log.ts';
import { attempt, causeOf, errorCode, type Folder } from '../folder.ts';
import type { Outbox } from '../outbox/outbox.ts';
import { identityOf } from '../outbox/window-folder.ts';
import { isAlive } from './liveness.ts';
import { endAbruptly, ownerOf, type RunRecord, type RunRecords, untimedWarning } from './records.ts';
import type { RunExits } from './run-exits.ts';
import { readCrashReason, readEnd, readEviction, readExit } from './run-files.ts';
import { RunLosses } from './run-losses.ts';
import { MAX_SPOOL_FILE_BYTES, readSpoolWindow } from './spool-window.ts';

export interface RunContext {
  outbox: Outbox;
  records: RunRecords;
  exactThreadNames: boolean;
  log: Log;
}

const WINDOW_NAME = /^(\d{1,15})\.([a-z][a-z\d_]{0,31})\.pprof$/;
/** So that one JVM's backlog does not hold up the others. */
const WINDOWS_A_TURN = 8;

/** The folder of one run of a JVM. Holding it open keeps it in reach after its container is gone. */
export class Run {
  /** By name, the windows that are copied to the outbox, and are to be deleted once the copies are safe. */
  private readonly copied = new Map<string, { identity: string; type: string; samples: number }>();
  /** Dealt with, but cannot be deleted. */
  private readonly stuck = new Set<string>();
  /** The folder's time of change when it last held nothing to do. */
  private idleAtMs?: number;
  private seenAliveMs?: number;
  private endWatch?: FSWatcher;
  private readonly losses: RunLosses;

  constructor(
    readonly id: string,
    readonly spool: Folder,
    readonly folder: Folder,
    readonly record: RunRecord,
    private readonly context: RunContext,
    private readonly exits: RunExits,
  ) {
    this.losses = new RunLosses(id, record, context.outbox.ledger);
  }

  get labels(): Labels {
    return this.record.labels;
  }

  /** Copies some windows to the outbox, and says what is left to do. Unless thorough, it trusts the folder's time. */
  collect(isThorough: boolean): 'more' | 'copied' | 'idle' | 'over' | 'vanished' {
    const { mtimeMs } = this.folder.stats();
    if (!isThorough && mtimeMs === this.idleAtMs) return 'idle';
    this.idleAtMs = undefined;
    // In this order: what a JVM wrote before it ended is then sure to be in the listing.
    const wasAlive = isAlive(this.record.process, this.record.lastSignMs);
    if (wasAlive) this.seenAliveMs = Date.now();
    const hasEnded = this.folder.has('end.json');
    const names = this.listing();
    for (const name of this.copied.keys()) if (!names.includes(name)) this.excuse(name);
    const windows = names.filter((name) => WINDOW_NAME.test(name) && !this.stuck.has(name) && !this.copied.has(name));
    windows.sort((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10));
    for (const name of windows.slice(0, WINDOWS_A_TURN)) this.copy(name);
    const isOver = hasEnded || !wasAlive;
    if (windows.length > WINDOWS_A_TURN || (isOver && this.copied.size > 0)) return 'more';
    if (windows.length > 0) return 'copied';
    if (!names.includes('run.json')) return 'vanished';
    if (!isOver) {
      this.idleAtMs = mtimeMs;
      return 'idle';
    }
    this.noteEnd(hasEnded);
    return 'over';
  }

  /** If the host has no inotify watch to spare, the next round still finds the end. */
  watchForEnd(onEnd: () => void): void {
    this.endWatch = attempt(() =>
      watch(this.folder.path, (_, name) => name === 'end.json' && onEnd()).on('error', () => {}),
    );
  }

  deleteCopied(): void {
    for (const [name, { identity }] of this.copied) {
      if (!this.context.outbox.windows.isSafe(identity)) continue;
      if (!this.folder.has(name)) this.excuse(name);
      this.copied.delete(name);
      try {
        this.folder.remove(name);
      } catch (error) {
        const level = this.stuck.size === 0 ? 'warn' : 'debug';
        this.context.log[level](`Cannot delete ${this.folder.shownPath}/${name}: ${causeOf(error)}`);
        this.stuck.add(name);
      }
    }
  }

  /** Removes the folder of a run that is over, and says whether the run is gone from the spool. */
  removeFolder(): boolean {
    // A window that a live JVM wrote just now, if it was wrongly taken for dead, must stay.
    const others = (attempt(() => this.folder.names()) ?? []).filter((name) => !WINDOW_NAME.test(name));
    for (const name of ['run.json', ...others]) attempt(() => this.folder.remove(name));
    attempt(() => this.spool.folder('v1').use((parent) => rmdirSync(parent.pathOf(this.id))));
    return !this.folder.has('run.json');
  }

  close(): void {
    this.endWatch?.close();
    this.folder.close();
    this.spool.close();
  }

  private copy(name: string): void {
    const { outbox } = this.context;
    const [, digits, type] = WINDOW_NAME.exec(name) ?? [];
    const sequence = Number(digits);
    const identity = identityOf(this.id, sequence, type);
    let content: Buffer | undefined;
    let samples = 0;
    try {
      content = this.folder.read(name, MAX_SPOOL_FILE_BYTES);
      samples = this.add(sequence, type, content);
    } catch (error) {
      // Another daemon took it, or the agent deleted it and counts it as dropped.
      if (!content && errorCode(error) === 'ENOENT') return;
      if (!(error instanceof UserError)) throw error;
      if (!outbox.isSetAside(identity)) {
        this.losses.noteUnreadable(type, sequence, lstatSync(this.folder.pathOf(name)).mtimeMs);
        const cause = `${this.folder.shownPath}/${name} of ${this.record.description.service} is damaged: ${error.message}`;
        outbox.setWindowAside({ fileName: name, identity, runId: this.id, samples }, content, cause);
      }
    }
    this.copied.set(name, { identity, type, samples });
  }

  /** The agent has deleted a window that was copied already, and counts it as dropped. */
  private excuse(name: string): void {
    const window = this.copied.get(name);
    if (window) this.losses.excuse(window.type, window.samples);
    this.copied.delete(name);
  }

  /** Only a folder that is gone lists nothing. Any other error may pass, so it must not end the run. */
  private listing(): string[] {
    try {
      return this.folder.names();
    } catch (error) {
      if (errorCode(error) === 'ENOENT') return [];
      throw error;
    }
  }

  /** Returns the window's samples. */
  private add(sequence: number, type: string, pprof: Buffer): number {
    const { record, losses } = this;
    const { description } = record;
    const settings = { exactThreadNames: this.context.exactThreadNames, ownerUid: this.folder.stats().uid };
    const window = { ...readSpoolWindow(pprof, settings), type, sequence };
    const { mode, startMs, durationMs, period, failedSamples, evictedWindows } = window;
    const samples = sum(window.profile.counts);
    const header = {
      runId: this.id,
      sequence,
      type,
      unit: fixedUnit(type) ? undefined : window.unit,
      service: description.service,
      labels: {
        ...this.labels,
        ...(mode && { [MODE_LABEL]: mode }),
        ...(window.beganLate && { [ATTACHED_LATE_LABEL]: 'true' }),
      },
      runStartMs: description.startMs,
      startMs,
      durationMs,
      period,
      failedSamples,
      droppedSamples: losses.droppedWithin(window),
      signals: window.signals,
    };
    this.context.outbox.add({ header, settings, pprof }, window);
    if (losses.hasCounted(window)) return samples;
    losses.noteWindow(window);
    if (!isCounted(type)) record.samples += samples;
    record.failedSamples += window.failedSamples;
    record.droppedSamples = Math.max(record.droppedSamples, window.droppedSamples);
    record.lastWindowMs = Math.max(record.lastWindowMs, window.startMs + window.durationMs);
    record.lastSignMs = Math.max(record.lastSignMs, Math.min(record.lastWindowMs, Date.now()));
    record.end = undefined;
    if (window.untimedThreads > 0 && !record.untimedThreads) {
      this.context.log.warn(
        `JVM ${description.pid} of ${description.service}: ${untimedWarning(window.untimedThreads)}`,
      );
    }
    record.untimedThreads = Math.max(record.untimedThreads ?? 0, window.untimedThreads);
    if (evictedWindows > record.evictedWindows) {
      record.evictedWindows = evictedWindows;
      this.context.outbox.countEvicted(evictedWindows, `${this.spool.shownPath}/v1`);
    }
    description.mode = mode || description.mode;
    return samples;
  }

  private noteEnd(isOrderly: boolean): void {
    const { record, folder, losses } = this;
    const { service, pid } = record.description;
    const eviction = readEviction(folder);
    const end = isOrderly ? readEnd(folder) : { endMs: record.lastSignMs, droppedSamples: 0, droppedByType: {} };
    record.droppedSamples = Math.max(record.droppedSamples, end.droppedSamples);
    losses.noteLastDrops({ ...end, droppedSamples: record.droppedSamples });
    if (eviction) losses.noteEviction(eviction);
    const told = readExit(folder);
    if (isOrderly) {
      const unreported = { cause: told?.cause ?? 'shut_down', seenMs: Date.now() };
      record.end = { atMs: end.endMs, isAbrupt: false, lostMs: 0, reason: '', unreported };
      this.context.log.info(`JVM ${pid} of ${service} ended`);
      return;
    }
    const crashReason = readCrashReason(folder);
    if (crashReason) this.context.records.noteCrash(ownerOf(record), service, crashReason);
    record.lastSignMs = Math.max(record.lastSignMs, Math.min(eviction?.endMs ?? 0, Date.now()));
    const exit = told ?? { cause: crashReason ? 'crashed' : this.exits.causeOfSilentEnd(record, this.seenAliveMs) };
    const reason = crashReason ?? `It wrote no last window: it ${EXIT_CAUSES[exit.cause].predicate}`;
    losses.noteAbruptEnd('killed', endAbruptly(record, reason, exit, this.context.log));
  }
}
