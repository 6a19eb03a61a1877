import { type FSWatcher, rmdirSync, watch } from 'node:fs';
import { CALL_TYPES } from '../../../profile/call-latency.ts';
import { UserError } from '../../../profile/errors.ts';
import { type Labels, MODE_LABEL } from '../../../profile/labels.ts';
import { BUILT_IN_UNITS, sum } from '../../../profile/model.ts';
import type { Log } from '../../../runtime/log.ts';
import { attempt, causeOf, errorCode, type Folder } from '../folder.ts';
import type { Outbox } from '../outbox/outbox.ts';
import { isAlive } from './liveness.ts';
import { MAX_SPOOL_FILE_BYTES, readSpoolWindow } from './read-window.ts';
import { endAbruptly, ownerOf, type RunRecord, type RunRecords, untimedWarning } from './records.ts';
import { readCrashReason, readEnd } from './run-files.ts';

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
  /** Copied to the outbox, and to be deleted once the copies are safe. */
  private copied: string[] = [];
  /** Dealt with, but cannot be deleted. */
  private readonly stuck = new Set<string>();
  /** The folder's time of change when it last held nothing to do. */
  private idleAtMs?: number;
  private endWatch?: FSWatcher;

  constructor(
    readonly id: string,
    readonly spool: Folder,
    readonly folder: Folder,
    readonly record: RunRecord,
    readonly labels: Labels,
    private readonly context: RunContext,
  ) {}

  /** Copies some windows to the outbox, and says what is left to do. Unless thorough, it trusts the folder's time. */
  collect(isThorough: boolean): 'more' | 'copied' | 'idle' | 'over' | 'vanished' {
    const { mtimeMs } = this.folder.stats();
    if (!isThorough && mtimeMs === this.idleAtMs) return 'idle';
    this.idleAtMs = undefined;
    // In this order: what a JVM wrote before it ended is then sure to be in the listing.
    const wasAlive = isAlive(this.record.process, this.record.lastSignMs);
    const hasEnded = this.folder.has('end.json');
    const names = this.listing();
    const windows = names.filter((name) => WINDOW_NAME.test(name) && !this.stuck.has(name));
    windows.sort((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10));
    for (const name of windows.slice(0, WINDOWS_A_TURN)) this.copy(name);
    if (windows.length > 0) return windows.length > WINDOWS_A_TURN || hasEnded || !wasAlive ? 'more' : 'copied';
    if (!names.includes('run.json')) return 'vanished';
    if (wasAlive && !hasEnded) {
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
    for (const name of this.copied.splice(0)) {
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
    // Still here if the copies could not be made safe.
    if (this.copied.includes(name)) return;
    const [, sequence, type] = WINDOW_NAME.exec(name) ?? [];
    let content: Buffer | undefined;
    try {
      content = this.folder.read(name, MAX_SPOOL_FILE_BYTES);
      this.add(Number(sequence), type, content);
    } catch (error) {
      // Another daemon took it, or the agent deleted it and counts it as dropped.
      if (!content && errorCode(error) === 'ENOENT') return;
      if (!(error instanceof UserError)) throw error;
      const lost = { fileName: `${this.id}-${name}`, runId: this.id, type, samples: 0, droppedSamples: 0 };
      const cause = `${this.folder.shownPath}/${name} of ${this.record.description.service} is damaged: ${error.message}`;
      this.context.outbox.setWindowAside(lost, content, cause);
    }
    this.copied.push(name);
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

  private add(sequence: number, type: string, pprof: Buffer): void {
    const { record } = this;
    const { description, lastSequences } = record;
    const settings = { exactThreadNames: this.context.exactThreadNames, ownerUid: this.folder.stats().uid };
    const window = readSpoolWindow(pprof, settings);
    const { mode, startMs, durationMs, period, failedSamples, evictedWindows } = window;
    const reportedDrops = record.reportedDrops ?? {};
    const reported = Object.hasOwn(reportedDrops, type) ? reportedDrops[type] : 0;
    const header = {
      runId: this.id,
      sequence,
      type,
      unit: BUILT_IN_UNITS.has(type) ? undefined : window.unit,
      service: description.service,
      labels: mode ? { ...this.labels, [MODE_LABEL]: mode } : this.labels,
      runStartMs: description.startMs,
      startMs,
      durationMs,
      period,
      failedSamples,
      droppedSamples: Math.max(0, window.droppedSamplesOfType - reported),
    };
    this.context.outbox.add({ header, settings, pprof }, window);
    // After a kill, a window may be copied a second time.
    if (Object.hasOwn(lastSequences, type) && sequence <= lastSequences[type]) return;
    record.reportedDrops = reportedDrops;
    if (BUILT_IN_UNITS.has(type)) {
      lastSequences[type] = sequence;
      reportedDrops[type] = reported + header.droppedSamples;
    }
    if (!CALL_TYPES.includes(type)) record.samples += sum(window.profile.counts);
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
  }

  private noteEnd(isOrderly: boolean): void {
    const { record, folder } = this;
    const { service, pid } = record.description;
    if (isOrderly) {
      const { endMs, droppedSamples } = readEnd(folder);
      record.droppedSamples = Math.max(record.droppedSamples, droppedSamples);
      record.end = { atMs: endMs || Date.now(), isAbrupt: false, lostMs: 0, reason: '' };
      this.context.log.info(`JVM ${pid} of ${service} ended`);
      return;
    }
    const crashReason = readCrashReason(folder);
    if (crashReason) this.context.records.noteCrash(ownerOf(record), service, crashReason);
    endAbruptly(record, crashReason ?? 'It wrote no last window: it was killed, or it crashed', this.context.log);
  }
}
