import { lstatSync } from 'node:fs';
import { sum } from '../../../profile/model.ts';
import { SECOND_MS } from '../../../profile/time.ts';
import { attempt, type Folder } from '../folder.ts';
import type { WindowHeader } from '../stream/window.ts';
import type { LostWindow } from './loss-ledger.ts';
import { decodeHeader, decodeWindow, encodeWindow, MAX_WINDOW_FILE_BYTES, type WindowFile } from './window-file.ts';

/** By then a healthy server has stored a window, and its copy need never reach the disk. */
const SYNC_AFTER_MS = 5 * SECOND_MS;
/** The most files that are read in search of a whole one. */
const MAX_TRIED_FILES = 8;

/** Time of collection, identity, samples, dropped samples: the index is rebuilt from names alone. */
const FILE_NAME = /^(\d{15})-(([\da-f]{32})-(\d+)-(\w+))-(\d+)-(\d+)\.window$/;

export interface Entry extends LostWindow {
  identity: string;
  type: string;
  sequence: number;
  droppedSamples: number;
  collectedMs: number;
  bytes: number;
  /** An `unanswered` one was sent, and may be stored already. A `held` one waits for a start with another token. */
  state: 'waiting' | 'in-flight' | 'unanswered' | 'held' | 'expired';
}

export function identityOf(runId: string, sequence: number, type: string): string {
  return `${runId}-${sequence}-${type}`;
}

/** The files of the outbox, one for each window, and an index of them. */
export class WindowFolder {
  /** By identity, oldest first. */
  readonly entries = new Map<string, Entry>();
  bytes = 0;
  /** When each copy that a power cut could lose was made. */
  private readonly unsynced = new Map<Entry, number>();

  constructor(
    private readonly folder: Folder,
    countedAsLost: string[],
  ) {
    folder.removeDrafts();
    for (const fileName of countedAsLost) if (FILE_NAME.test(fileName)) folder.remove(fileName);
    for (const fileName of folder.names(Number.POSITIVE_INFINITY).sort()) {
      this.index(fileName, lstatSync(folder.pathOf(fileName)).size);
    }
  }

  /** Returns the header as it is stored. A window that is written twice waits once. */
  write(file: WindowFile, samples: number, isDeflated: boolean): WindowHeader {
    const identity = identityOf(file.header.runId, file.header.sequence, file.header.type);
    // The earlier copy is written afresh, since a power cut may have damaged it.
    const earlier = this.entries.get(identity);
    const header = { ...file.header, droppedSamples: earlier?.droppedSamples ?? file.header.droppedSamples };
    const collectedMs = String(Date.now()).padStart(15, '0');
    const fileName = earlier?.fileName ?? `${collectedMs}-${identity}-${samples}-${header.droppedSamples}.window`;
    const parts = encodeWindow({ ...file, header }, isDeflated);
    this.folder.write(fileName, parts);
    const entry = this.index(fileName, sum(parts.map(({ length }) => length)));
    if (entry) this.unsynced.set(entry, performance.now());
    return header;
  }

  /** Makes a window report more dropped samples than its name says. */
  addDropsTo(fileName: string, samples: number): void {
    const file = decodeWindow(this.read({ fileName }));
    file.header.droppedSamples = Number(FILE_NAME.exec(fileName)?.at(-1)) + samples;
    const parts = encodeWindow(file, true);
    this.folder.write(fileName, parts, { isDurable: true });
    this.index(fileName, sum(parts.map(({ length }) => length)));
  }

  /** Whether a window that was written needs no original: the server has answered, or it is safe from a power cut. */
  isSafe(identity: string): boolean {
    const entry = this.entries.get(identity);
    return !entry || entry.state === 'expired' || !this.unsynced.has(entry);
  }

  /** Makes safe the windows that have waited a while or, if it is urgent, all. */
  async sync(isUrgent: boolean): Promise<void> {
    const dueMs = performance.now() - (isUrgent ? 0 : SYNC_AFTER_MS);
    const due = [...this.unsynced].flatMap(([entry, writtenMs]) => (writtenMs <= dueMs ? entry : []));
    if (due.length > 0) await this.folder.sync(due.map(({ fileName }) => fileName));
    for (const entry of due) this.unsynced.delete(entry);
  }

  read({ fileName }: { fileName: string }): Buffer {
    return this.folder.read(fileName, MAX_WINDOW_FILE_BYTES);
  }

  /** Nothing if the file is damaged. */
  headerOf(entry: Entry): WindowHeader | undefined {
    return attempt(() => decodeHeader(this.read(entry)));
  }

  /** The header of a run's oldest window that can be read. */
  oldestOf(runId: string): WindowHeader | undefined {
    let tried = 0;
    for (const entry of this.entries.values()) {
      if (entry.runId !== runId) continue;
      const header = this.headerOf(entry);
      if (header || ++tried === MAX_TRIED_FILES) return header;
    }
    return undefined;
  }

  remove(entry: Entry): void {
    this.entries.delete(entry.identity);
    this.unsynced.delete(entry);
    this.bytes -= entry.bytes;
    this.folder.remove(entry.fileName);
  }

  close(): void {
    this.folder.close();
  }

  private index(fileName: string, bytes: number): Entry | undefined {
    const [, collectedMs, identity, runId, sequence, type, samples, droppedSamples] = FILE_NAME.exec(fileName) ?? [];
    if (!identity) return undefined;
    const entry: Entry = this.entries.get(identity) ?? {
      fileName,
      identity,
      runId,
      type,
      sequence: Number(sequence),
      samples: Number(samples),
      droppedSamples: Number(droppedSamples),
      collectedMs: Number(collectedMs),
      bytes: 0,
      state: 'waiting',
    };
    this.entries.set(identity, entry);
    this.bytes += bytes - entry.bytes;
    entry.bytes = bytes;
    return entry;
  }
}
