import { groupBy } from '../../../profile/lists.ts';
import type { LossCause } from '../../../profile/loss-causes.ts';
import { sum } from '../../../profile/model.ts';
import { DAY_MS, MINUTE_MS, WINDOW_MS } from '../../../profile/time.ts';
import type { Log } from '../../../runtime/log.ts';
import { attempt, causeOf, errorCode, type Folder } from '../folder.ts';
import type { RunRecord } from '../spool/records.ts';
import { lossOwnerOf } from '../spool/run-losses.ts';
import { readSpoolWindow, type SpoolWindow } from '../spool/spool-window.ts';
import {
  type Delivery,
  NO_ENTRIES,
  type OutgoingWindow,
  type WindowHeader,
  type WindowSource,
} from '../stream/window.ts';
import { Ledger, type LostWindow, type SentLoss } from './loss-ledger.ts';
import { headerOfLoss } from './loss-list.ts';
import { keepForInspection } from './set-aside.ts';
import { decodeWindow, type WindowFile } from './window-file.ts';
import { type Entry, identityOf, WindowFolder } from './window-folder.ts';

export interface OutboxLimits {
  maxBytes: number;
  maxAgeMs: number;
}

/** The server remembers a window's identity for 30 days; one resent later would count twice. */
export const MAX_AGE_MS = 14 * DAY_MS;
/** Bounds the index in memory. */
const MAX_WINDOWS = 100_000;
/** With this many waiting, the server is away or slow, and compression pays. */
const BACKLOG_WINDOWS = 256;
const FRESH_WINDOWS = 16;

type Origin = { entry: Entry; loss?: never } | { loss: SentLoss; entry?: never };
export type QueuedWindow = OutgoingWindow & Origin;

/** The daemon's own spool: windows that await delivery, one file each, oldest first. Records of loss go before them. */
export class Outbox implements WindowSource<QueuedWindow> {
  readonly ledger: Ledger;
  readonly windows: WindowFolder;
  settledWindows = 0;
  /** Why the last held window waits. */
  heldReason = '';
  private heldCount = 0;
  private nextHeldLogMs = 0;
  private sendsOnlyRecords = false;
  /** The windows added since the last `trim`, so that one that is sent at once is not read again. */
  private readonly fresh = new Map<string, OutgoingWindow>();
  /** Those that the server finds too old. They come in thousands, so `trim` counts them together. */
  private readonly expired: { entry: Entry; reason: string }[] = [];
  private readonly setAside: Folder;

  /** Call `trim` before the first `take`. */
  constructor(
    state: Folder,
    readonly limits: OutboxLimits,
    private readonly runs: Record<string, RunRecord>,
    private readonly log: Log,
  ) {
    this.ledger = new Ledger(state, log);
    this.windows = new WindowFolder(state.privateFolder('windows'), this.ledger.state.condemned);
    this.setAside = state.privateFolder('set-aside');
  }

  get size(): number {
    return this.windows.entries.size;
  }

  /** Windows and records of loss. An expired window is about to become one of those. */
  get deliverableCount(): number {
    const windows = this.sendsOnlyRecords ? 0 : this.size - this.heldCount;
    return windows + this.ledger.deliverableCount;
  }

  /** Keep its original until it `isSafe`. */
  add(file: WindowFile, { profile }: SpoolWindow): void {
    const isBackedUp = this.size >= BACKLOG_WINDOWS || this.windows.bytes > this.limits.maxBytes / 8;
    const header = this.windows.write(file, sum(profile.counts), isBackedUp);
    if (isBackedUp || this.fresh.size >= FRESH_WINDOWS) return;
    this.fresh.set(identityOf(header.runId, header.sequence, header.type), { ...header, profile });
  }

  /** Drops the oldest windows until the rest are within the limits. Call it when the safe ones have no original. */
  trim(): void {
    this.fresh.clear();
    this.dropExpired();
    const oldestMs = Date.now() - Math.min(this.limits.maxAgeMs, MAX_AGE_MS);
    const doomed: Entry[] = [];
    let { bytes } = this.windows;
    let sparedBytes = 0;
    let why = '';
    for (const entry of this.windows.entries.values()) {
      const isFull = bytes > this.limits.maxBytes || this.size - doomed.length > MAX_WINDOWS;
      const isOld = entry.collectedMs < oldestMs;
      if (!isFull && !isOld) break;
      // Newer ones go in its place: if the server has it, its samples would count as both stored and lost.
      if (entry.state === 'unanswered' && !isOld && sparedBytes + entry.bytes <= this.limits.maxBytes / 2) {
        sparedBytes += entry.bytes;
        continue;
      }
      bytes -= entry.bytes;
      if (entry.state === 'in-flight' || !this.windows.isSafe(entry.identity)) continue;
      why ||= isFull ? 'the spool is full (--spool-limit)' : 'they waited too long (--spool-max-age)';
      this.recordLoss(entry, isFull ? 'spool_full' : 'spool_age');
      doomed.push(entry);
    }
    if (doomed.length > 0) this.drop(doomed, `Dropped the oldest ${described(doomed)}: ${why}.`);
  }

  take(pausedRuns: ReadonlySet<string>): QueuedWindow | undefined {
    // Once more, since a damaged window makes a record.
    return this.takeRecord(pausedRuns) ?? this.takeWindow(pausedRuns) ?? this.takeRecord(pausedRuns);
  }

  private takeRecord(pausedRuns: ReadonlySet<string>): QueuedWindow | undefined {
    const loss = this.ledger.take(pausedRuns);
    return loss && { ...headerOfLoss(loss.copy), ...NO_ENTRIES, loss };
  }

  private takeWindow(pausedRuns: ReadonlySet<string>): QueuedWindow | undefined {
    if (this.sendsOnlyRecords) return undefined;
    for (const entry of this.windows.entries.values()) {
      if ((entry.state !== 'waiting' && entry.state !== 'unanswered') || pausedRuns.has(entry.runId)) continue;
      try {
        const window = this.fresh.get(entry.identity) ?? this.read(entry);
        this.fresh.delete(entry.identity);
        entry.state = 'in-flight';
        return { ...window, entry };
      } catch (error) {
        if (['EMFILE', 'ENFILE', 'ENOMEM'].includes(errorCode(error))) throw error;
        this.setEntryAside(entry, 'damaged', `Window ${entry.identity} is damaged: ${causeOf(error)}`);
      }
    }
    return undefined;
  }

  putBack({ entry, loss }: Origin): void {
    if (loss) this.ledger.putBack(loss);
    else entry.state = 'unanswered';
  }

  settle({ entry, loss, service, sequence }: WindowHeader & Origin, delivery: Delivery): void {
    const { outcome, reason } = delivery;
    const name = `window ${sequence} of ${service}`;
    this.settledWindows++;
    if (loss) {
      this.ledger.settle(loss, delivery);
    } else if (outcome === 'needs-other-token') {
      this.hold(entry, reason);
    } else if (outcome === 'expired') {
      entry.state = 'expired';
      this.expired.push({ entry, reason });
    } else if (outcome === 'rejected') {
      this.setEntryAside(entry, 'rejected', `The server rejected ${name}: ${reason}`);
    } else {
      this.remove(entry);
      if (reason && outcome === 'stored') this.log.warn(`The server stored ${name}, and says: ${reason}`);
      else this.log.debug({ outcome }, `Delivered ${name}`);
    }
  }

  /** After a kill, the same window may come again. */
  isSetAside(identity: string): boolean {
    return this.setAside.has(identity);
  }

  /** Counts a window that can never be delivered, and keeps its content if there is any. */
  setWindowAside(window: LostWindow & { identity: string }, content: Uint8Array | undefined, cause: string): void {
    const place = `${this.setAside.shownPath}/${window.identity}`;
    const problem = `${cause.replace(/\.$/, '')}. It is set aside${content ? ` as ${place}` : ', with no copy kept'}.`;
    this.ledger.countLost([window], 'setAside', problem);
    this.log.error(problem);
    if (content) attempt(() => keepForInspection(this.setAside, window.identity, content));
  }

  /** Counts windows that an agent deleted from a spool before they were collected. Their samples are unknown. */
  countEvicted(windows: number, spool: string): void {
    const problem = `An agent deleted ${windows} windows of ended JVMs from ${spool}, which no daemon had collected.`;
    this.ledger.state.dropped.windows += windows;
    this.ledger.noteProblem(problem);
    this.log.error(problem);
  }

  /** Sends no more windows, and records the time of those of ended runs that wait. They stay, so no number is given. */
  giveUp(): void {
    this.dropExpired();
    this.sendsOnlyRecords = true;
    const left = [...this.windows.entries.values()].filter(
      ({ runId, state }) => state !== 'in-flight' && (!this.runs[runId] || this.runs[runId].end),
    );
    for (const entries of groupBy(left, ({ runId, type }) => `${runId} ${type}`).values()) {
      const [first, last] = [entries[0], entries[entries.length - 1]].map((entry) => this.windows.headerOf(entry));
      if (!first || !last) continue;
      const time = { fromMs: first.startMs, toMs: last.startMs + last.durationMs };
      this.ledger.record(first, { ...time, cause: 'undelivered', sequence: first.sequence, samples: 0 });
    }
  }

  /** Forgets the counts of runs that are forgotten and have no window waiting. */
  prune(): void {
    this.ledger.prune(
      new Set([...Object.keys(this.runs), ...Array.from(this.windows.entries.values(), ({ runId }) => runId)]),
    );
  }

  close(): void {
    this.dropExpired();
    this.ledger.save();
    this.windows.close();
    this.setAside.close();
  }

  private dropExpired(): void {
    if (this.expired.length === 0) return;
    const [{ reason }] = this.expired;
    const entries = this.expired.splice(0).map(({ entry }) => entry);
    for (const entry of entries) this.recordLoss(entry, 'expired');
    this.drop(entries, `Dropped ${described(entries)}, that are too old for the server. ${reason}`);
  }

  private drop(entries: Entry[], problem: string): void {
    this.ledger.countLost(entries, 'dropped', problem);
    for (const entry of entries) this.remove(entry);
    this.log.error({ total: this.ledger.state.dropped }, problem);
  }

  private recordLoss(entry: Entry, cause: LossCause): void {
    const header = this.windows.headerOf(entry) ?? this.guessHeader(entry);
    if (!header) return;
    const { startMs, durationMs, droppedSamples } = header;
    const samples = entry.samples + droppedSamples;
    this.ledger.record(header, {
      cause,
      sequence: entry.sequence,
      fromMs: startMs,
      toMs: startMs + durationMs,
      samples,
    });
  }

  /** For a damaged window: its run's names, and the time before it was collected or its place beside another window. */
  private guessHeader({ runId, type, sequence, droppedSamples, collectedMs }: Entry) {
    const other = this.windows.oldestOf(runId);
    const owner = other
      ? { ...other, type, unit: undefined }
      : this.runs[runId] && lossOwnerOf(runId, this.runs[runId], type);
    const durationMs = other?.durationMs ?? WINDOW_MS;
    const byPlace = other?.type === type ? other.startMs + (sequence - other.sequence) * durationMs : collectedMs;
    return owner && { ...owner, startMs: Math.min(byPlace, collectedMs - durationMs), durationMs, droppedSamples };
  }

  private hold(entry: Entry, reason: string): void {
    entry.state = 'held';
    this.heldCount++;
    this.heldReason = reason.replace(/\.$/, '');
    if (performance.now() < this.nextHeldLogMs) return;
    this.nextHeldLogMs = performance.now() + MINUTE_MS;
    const problem = `${reason} Its windows are kept in the spool until then.`;
    this.ledger.noteProblem(problem);
    this.log.error(problem);
  }

  private read(entry: Entry): OutgoingWindow {
    const { header, settings, pprof } = decodeWindow(this.windows.read(entry));
    const { profile } = readSpoolWindow(pprof, settings);
    return { ...header, profile };
  }

  private setEntryAside(entry: Entry, cause: LossCause, text: string): void {
    if (!this.isSetAside(entry.identity)) {
      this.recordLoss(entry, cause);
      const content = attempt(() => this.windows.read(entry));
      this.setWindowAside(entry, content, text);
    }
    this.remove(entry);
  }

  private remove(entry: Entry): void {
    if (entry.state === 'held') this.heldCount--;
    this.windows.remove(entry);
  }
}

function described(entries: Entry[]): string {
  return `${entries.length} windows, with ${sum(entries.map(({ samples }) => samples))} samples`;
}
