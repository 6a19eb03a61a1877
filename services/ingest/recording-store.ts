import { createHash, type Hash } from 'node:crypto';
import type { Recording } from '../../profile/formats/imported.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { addChunkReceipts, type ChunkReceipt, findUploadReceipts } from '../../store/chunk-receipts.ts';
import type { Sql } from '../../store/database.ts';
import { serviceDay } from '../../store/days.ts';
import { discardUnusedService, ensureService, findService, type Service } from '../../store/services.ts';
import type { Commit } from '../../store/write/commit.ts';
import type { NewWindow, Quotas, WriteResult } from '../../store/write/new-window.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';
import { addWindows, checkedParts, keptDurationMs, type LabelledRecording, type Part } from './recording-windows.ts';
import { BATCH_STACKS, stackBatches } from './stack-batches.ts';

export type { LabelledRecording };

/** Where one recording went. */
export interface Stored {
  duplicate: boolean;
  moved: boolean;
  overQuota: boolean;
  fromMs: number;
  toMs: number;
}

const STACK_CACHE_BYTES = 32 << 20;

/** The id under which receipts know what has been hashed. */
export function runIdOf(hash: Hash): Uint8Array {
  return hash.copy().digest().subarray(0, 16);
}

const startOf = (window: NewWindow): number => window.startMs || window.fallbackStartMs;

/** The one way by which imports and pushes enter the store. */
export class RecordingStore {
  private readonly writer: WindowWriter;

  constructor(
    readonly sql: Sql,
    quotas: Quotas,
  ) {
    this.writer = new WindowWriter(sql, quotas, STACK_CACHE_BYTES);
  }

  /**
   * Checks all the recordings, then stores them in one transaction. `identity` is an upload's parameters and body. The
   * same one counts once, so it must always come with the same recordings in the same order, which results follow.
   * `identity` is read before this first waits. `chunks` are those of a lone flight recording, timed from its start.
   */
  async store(
    identity: (string | Uint8Array)[],
    recordings: LabelledRecording[],
    chunks: ChunkReceipt[] = [],
  ): Promise<Stored[]> {
    const parts = checkedParts(recordings);
    const hash = identity.reduce((sofar, part) => sofar.update(part), createHash('sha256'));
    const created: string[] = [];
    const serviceNamed = async (name: string): Promise<Service> => {
      const existing = await findService(this.sql, name);
      if (!existing) created.push(name);
      return existing ?? ensureService(this.sql, name);
    };
    try {
      return await this.storeParts(parts, hash, chunks, serviceNamed);
    } catch (error) {
      // If the database is away, this fails too, and the first error is the one to tell.
      await Promise.allSettled(created.map((name) => discardUnusedService(this.sql, name)));
      throw error;
    }
  }

  private async storeParts(
    parts: Part[],
    hash: Hash,
    chunks: ChunkReceipt[],
    serviceNamed: (name: string) => Promise<Service>,
  ): Promise<Stored[]> {
    const filled = parts.filter(({ drafts }) => drafts.length > 0);
    const byService: [string, NewWindow[]][] = [];
    const results = new Map<NewWindow, WriteResult>();
    let hasLostFunctions = false;
    for (const [index, [name, ofService]] of [...groupBy(filled, ({ recording }) => recording.service)].entries()) {
      // A receipt belongs to one service, so each further service of an upload is a run of its own.
      const runId = runIdOf(index === 0 ? hash : hash.copy().update(name));
      const service = await serviceNamed(name);
      const windows = addWindows(ofService, runId, service);
      // An upload is stored whole, so any receipt of its run stands for all of it, whatever windows it makes now.
      const [receipt] = await findUploadReceipts(this.sql, [runId]);
      if (receipt) {
        const shiftMs = receipt.startMs - Math.min(...windows.map(startOf));
        for (const window of windows) results.set(window, { outcome: 'duplicate', startMs: startOf(window) + shiftMs });
        continue;
      }
      if (await this.storeStacksAhead(service, windows)) hasLostFunctions = true;
      byService.push([name, windows]);
    }

    const alongside = async (commit: Commit): Promise<void> => {
      if (chunks.length === 0) return;
      const fromMs = startOf(filled[0].windows[0]) - filled[0].drafts[0].offsetMs;
      await addChunkReceipts(
        commit,
        chunks.map((chunk) => ({ ...chunk, startMs: fromMs + chunk.startMs })),
      );
    };
    const written = (await this.writer.writeAll(byService, { alongside })).flat();
    for (const [index, window] of byService.flatMap(([, windows]) => windows).entries())
      results.set(window, written[index]);
    return parts.map(({ recording, drafts, windows }) => {
      const own = windows.flatMap((window) => results.get(window) ?? []);
      const stored = storedOf(recording, drafts[0]?.offsetMs ?? 0, own);
      return { ...stored, overQuota: stored.overQuota || hasLostFunctions };
    });
  }

  /**
   * One long transaction would stop the service's daemons and, if the database is embedded, every query. So many
   * stacks go first, in short ones: no answer shows a stack before a window has it. Returns whether a quota was passed.
   */
  private async storeStacksAhead({ id, name }: Service, windows: NewWindow[]): Promise<boolean> {
    if (sum(windows.map(({ stackIds }) => stackIds.length)) <= BATCH_STACKS) return false;
    let isOverQuota = false;
    for (const ofDay of groupBy(windows, (window) => serviceDay(id, startOf(window))).values()) {
      for (const batch of stackBatches(ofDay)) {
        const [[result]] = await this.writer.writeAll([[name, [batch]]], { stacksOnly: true });
        if (result.outcome !== 'stored') break;
        isOverQuota ||= result.isOverQuota;
      }
    }
    return isOverQuota;
  }
}

function storedOf(recording: Recording, firstOffsetMs: number, results: WriteResult[]): Stored {
  const [first] = results;
  if (first?.outcome === 'needs-stacks') throw new Error('An upload supplies all of its stacks.');
  const fromMs = first ? first.startMs - firstOffsetMs : recording.startMs;
  return {
    duplicate: results.some(({ outcome }) => outcome === 'duplicate'),
    moved: first?.outcome === 'stored' && first.isMoved,
    overQuota: results.some((result) => result.outcome === 'stored' && result.isOverQuota),
    fromMs,
    toMs: fromMs + keptDurationMs(recording),
  };
}
