import { lstatSync } from 'node:fs';
import { sum } from '../../../profile/model.ts';
import { DAY_MS, MINUTE_MS } from '../../../profile/time.ts';
import type { Log } from '../../../runtime/log.ts';
import { attempt, causeOf, errorCode, type Folder } from '../folder.ts';
import { readSpoolWindow, type SpoolWindow } from '../spool/read-window.ts';
import type { Delivery, OutgoingWindow, WindowSource } from '../stream/window.ts';
import { Ledger, type LostWindow } from './ledger.ts';
import { keepForInspection } from './set-aside.ts';
import { decodeWindow, encodeWindow, MAX_WINDOW_FILE_BYTES, type WindowFile } from './window-file.ts';

export interface OutboxLimits {
  maxBytes: number;
  maxAgeMs: number;
}

/** The server remembers a window's identity for 30 days; one resent later would count twice. */
export const MAX_AGE_MS = 14 * DAY_MS;
/** Bounds the index in memory. */
const MAX_WINDOWS = 100_000;
/** With this many waiting, the server is away or slow, and compression pays. */
const BACKLOG_WINDOWS = 64;
const FRESH_WINDOWS = 16;

/** Time of collection, identity, samples, dropped samples: the index is rebuilt from names alone. */
const FILE_NAME = /^(\d{15})-(([\da-f]{32})-\d+-(\w+))-(\d+)-(\d+)\.window$/;

interface Entry extends LostWindow {
  identity: string;
  collectedMs: number;
  bytes: number;
  isInFlight: boolean;
}

export type QueuedWindow = OutgoingWindow & { entry: Entry };

/** The daemon's own spool: windows that await delivery, one file each, oldest first. */
export class Outbox implements WindowSource<QueuedWindow> {
  readonly ledger: Ledger;
  bytes = 0;
  settledWindows = 0;
  /** Why the last held window waits. */
  heldReason = '';
  private readonly entries = new Map<string, Entry>();
  /** Those of services that the token does not cover. They wait for a start with another. */
  private readonly held = new Set<Entry>();
  private nextHeldLogMs = 0;
  /** The windows added since the last `trim`, so that one that is sent at once is not read again. */
  private readonly fresh = new Map<string, OutgoingWindow>();
  private readonly unsynced = new Set<string>();
  /** Those that the server finds too old. They come in thousands, so `trim` counts them together. */
  private readonly expired: { entry: Entry; reason: string }[] = [];
  private readonly windows: Folder;
  private readonly setAside: Folder;

  constructor(
    state: Folder,
    readonly limits: OutboxLimits,
    private readonly log: Log,
  ) {
    this.ledger = new Ledger(state, log);
    this.windows = state.privateFolder('windows');
    this.setAside = state.privateFolder('set-aside');
    this.windows.removeDrafts();
    for (const fileName of this.ledger.state.condemned) if (FILE_NAME.test(fileName)) this.windows.remove(fileName);
    for (const fileName of this.windows.names(Number.POSITIVE_INFINITY).sort()) {
      this.index(fileName, lstatSync(this.windows.pathOf(fileName)).size);
    }
    this.trim();
  }

  get size(): number {
    return this.entries.size;
  }

  get deliverableCount(): number {
    return this.size - this.held.size - this.expired.length;
  }

  /** Call `sync` before its original is deleted, and `trim` afterwards. A window that is added twice waits once. */
  add(file: WindowFile, { profile, ids }: SpoolWindow): void {
    const { runId, sequence, type } = file.header;
    const identity = `${runId}-${sequence}-${type}`;
    // The earlier copy is written afresh, since a power cut may have damaged it.
    const earlier = this.entries.get(identity);
    const header = { ...file.header, droppedSamples: earlier?.droppedSamples ?? file.header.droppedSamples };
    const collectedMs = String(Date.now()).padStart(15, '0');
    const fileName =
      earlier?.fileName ?? `${collectedMs}-${identity}-${sum(profile.counts)}-${header.droppedSamples}.window`;
    const isBackedUp = this.size >= BACKLOG_WINDOWS || this.bytes > this.limits.maxBytes / 8;
    const parts = encodeWindow({ ...file, header }, isBackedUp);
    this.windows.write(fileName, parts);
    this.unsynced.add(fileName);
    this.index(fileName, sum(parts.map(({ length }) => length)));
    if (!isBackedUp && this.fresh.size < FRESH_WINDOWS) this.fresh.set(identity, { ...header, profile, ids });
  }

  /** Waits until each window that was added is either with the server or safe from a power cut. */
  async sync(): Promise<void> {
    const fileNames = [...this.unsynced];
    if (fileNames.length > 0) await this.windows.sync(fileNames);
    for (const fileName of fileNames) this.unsynced.delete(fileName);
  }

  /** Drops the oldest windows until the rest are within the limits. Those in flight may be stored already, and stay. */
  trim(): void {
    this.fresh.clear();
    this.dropExpired();
    const oldestMs = Date.now() - Math.min(this.limits.maxAgeMs, MAX_AGE_MS);
    const doomed: Entry[] = [];
    let { bytes } = this;
    let why = '';
    for (const entry of this.entries.values()) {
      const isFull = bytes > this.limits.maxBytes || this.size - doomed.length > MAX_WINDOWS;
      if (!isFull && entry.collectedMs >= oldestMs) break;
      bytes -= entry.bytes;
      if (entry.isInFlight) continue;
      why ||= isFull ? 'the spool is full (--spool-limit)' : 'they waited too long (--spool-max-age)';
      doomed.push(entry);
    }
    if (doomed.length === 0) return;
    const problem = `Dropped the oldest ${doomed.length} windows, with ${sum(doomed.map(({ samples }) => samples))} samples: ${why}.`;
    this.ledger.condemn(doomed, 'dropped', problem);
    for (const entry of doomed) this.remove(entry);
    this.log.error({ total: this.ledger.state.dropped }, problem);
  }

  take(): QueuedWindow | undefined {
    for (const entry of this.entries.values()) {
      if (entry.isInFlight || this.held.has(entry)) continue;
      let window: OutgoingWindow;
      try {
        window = this.fresh.get(entry.identity) ?? this.read(entry);
      } catch (error) {
        if (['EMFILE', 'ENFILE', 'ENOMEM'].includes(errorCode(error))) throw error;
        this.setEntryAside(entry, `Window ${entry.identity} is damaged: ${causeOf(error)}`);
        continue;
      }
      entry.isInFlight = true;
      const droppedSamples = window.droppedSamples + this.ledger.carry(entry);
      return { ...window, droppedSamples, entry };
    }
    return undefined;
  }

  putBack({ entry }: QueuedWindow): void {
    entry.isInFlight = false;
  }

  settle({ entry, service, sequence }: QueuedWindow, { outcome, reason }: Delivery): void {
    this.settledWindows++;
    const name = `window ${sequence} of ${service}`;
    if (outcome === 'needs-other-token') {
      this.hold(entry, reason);
      return;
    }
    if (outcome === 'expired') {
      this.expired.push({ entry, reason });
      return;
    }
    if (outcome === 'rejected') {
      this.setEntryAside(entry, `The server rejected ${name}: ${reason}`);
      return;
    }
    this.remove(entry);
    if (reason && outcome === 'stored') this.log.warn(`The server stored ${name}, and says: ${reason}`);
    else this.log.debug({ outcome }, `Delivered ${name}`);
  }

  /** Counts a window that can never be delivered, and keeps its content if there is any. */
  setWindowAside(window: LostWindow, content: Uint8Array | undefined, cause: string): void {
    const { fileName } = window;
    // After a kill, the same file may come again.
    if (this.setAside.has(fileName)) return;
    const place = `${this.setAside.shownPath}/${fileName}`;
    const problem = `${cause.replace(/\.$/, '')}. It is set aside${content ? ` as ${place}` : ', with no copy kept'}.`;
    this.ledger.condemn([window], 'setAside', problem);
    this.log.error(problem);
    if (content) attempt(() => keepForInspection(this.setAside, fileName, content));
  }

  /** Counts windows that an agent deleted from a spool before they were collected. Their samples are unknown. */
  countEvicted(windows: number, spool: string): void {
    const problem = `An agent deleted ${windows} windows of ended JVMs from ${spool}, which no daemon had collected.`;
    this.ledger.state.dropped.windows += windows;
    this.ledger.noteProblem(problem);
    this.log.error(problem);
  }

  /** Forgets the losses of runs that have no window waiting and are not in `knownRunIds`. */
  prune(knownRunIds: string[]): void {
    const entries = [...this.entries.values()];
    const fileNames = new Set(entries.map(({ fileName }) => fileName));
    const runIds = new Set([...knownRunIds, ...entries.map(({ runId }) => runId)]);
    this.ledger.prune(
      (fileName) => fileNames.has(fileName),
      (runId) => runIds.has(runId),
    );
  }

  close(): void {
    this.dropExpired();
    this.windows.close();
    this.setAside.close();
  }

  private dropExpired(): void {
    if (this.expired.length === 0) return;
    const [{ reason }] = this.expired;
    const entries = this.expired.splice(0).map(({ entry }) => entry);
    const samples = sum(entries.map((entry) => entry.samples));
    const problem = `Dropped ${entries.length} windows, with ${samples} samples, that are too old for the server. ${reason}`;
    this.ledger.condemn(entries, 'expired', problem);
    for (const entry of entries) this.remove(entry);
    this.log.error({ total: this.ledger.state.dropped }, problem);
  }

  private hold(entry: Entry, reason: string): void {
    entry.isInFlight = false;
    this.held.add(entry);
    this.heldReason = reason.replace(/\.$/, '');
    if (performance.now() < this.nextHeldLogMs) return;
    this.nextHeldLogMs = performance.now() + MINUTE_MS;
    const problem = `${reason} Its windows are kept in the spool until then.`;
    this.ledger.noteProblem(problem);
    this.log.error(problem);
  }

  private read({ fileName }: Entry): OutgoingWindow {
    const { header, settings, pprof } = decodeWindow(this.windows.read(fileName, MAX_WINDOW_FILE_BYTES));
    const { profile, ids } = readSpoolWindow(pprof, settings);
    return { ...header, profile, ids };
  }

  private setEntryAside(entry: Entry, cause: string): void {
    const content = attempt(() => this.windows.read(entry.fileName, MAX_WINDOW_FILE_BYTES));
    this.setWindowAside(entry, content, cause);
    this.remove(entry);
  }

  private index(fileName: string, bytes: number): void {
    const [, collectedMs, identity, runId, type, samples, droppedSamples] = FILE_NAME.exec(fileName) ?? [];
    if (!identity) return;
    const earlier = this.entries.get(identity);
    if (earlier) {
      this.bytes += bytes - earlier.bytes;
      earlier.bytes = bytes;
      return;
    }
    const numbers = {
      collectedMs: Number(collectedMs),
      samples: Number(samples),
      droppedSamples: Number(droppedSamples),
    };
    this.entries.set(identity, { fileName, identity, runId, type, bytes, isInFlight: false, ...numbers });
    this.bytes += bytes;
  }

  private remove(entry: Entry): void {
    this.entries.delete(entry.identity);
    this.held.delete(entry);
    this.unsynced.delete(entry.fileName);
    this.bytes -= entry.bytes;
    this.windows.remove(entry.fileName);
  }
}
