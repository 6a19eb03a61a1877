import { createHash, type Hash } from 'node:crypto';
import type { Batch, BatchStacks, Receipt, Window } from '../../../profile/batch.ts';
import { UserError } from '../../../profile/errors.ts';
import { groupBy } from '../../../profile/lists.ts';
import type { Sql } from '../../../store/database.ts';
import { CHUNK, findUploadReceipts, type PUSH, UPLOAD } from '../../../store/receipts.ts';
import { discardUnusedService, ensureService, findService } from '../../../store/services.ts';
import type { Placed, Quotas } from '../../../store/write/commit.ts';
import { WindowWriter } from '../../../store/write/window-writer.ts';
import { checkedParts, keptDurationMs, type LabelledRecording, type Part, placeInTime } from './recording-batch.ts';

/** Where one recording went. */
export interface Stored {
  duplicate: boolean;
  moved: boolean;
  overQuota: boolean;
  fromMs: number;
  toMs: number;
}

/** Says that a part of a flight recording's chunk is stored, and where the chunk starts in the recording. */
export interface ChunkReceipt {
  id: Uint8Array;
  fromByte: number;
  toByte: number;
  startMs: number;
}

const STACK_CACHE_BYTES = 32 << 20;

/** The id under which receipts know what has been hashed. */
export function runIdOf(hash: Hash): Uint8Array {
  return hash.copy().digest().subarray(0, 16);
}

const startOf = (window: Window): number => window.startMs || window.fallbackStartMs;

/** The one way by which imports and pushes enter the store. */
export class RecordingStore {
  private readonly writer: WindowWriter;

  /** A push is remembered only for as long as its client may retry. */
  constructor(
    readonly sql: Sql,
    quotas: Quotas,
    private readonly receiptType: typeof UPLOAD | typeof PUSH = UPLOAD,
  ) {
    this.writer = new WindowWriter(sql, quotas, STACK_CACHE_BYTES);
  }

  /**
   * Checks all the recordings, then stores them in one transaction. `identity` is an upload's parameters and body. The
   * same one counts once, so it must always come with the same recordings in the same order, which results follow.
   * `identity` is read before this first waits. `chunks` are those of a lone flight recording.
   */
  async store(
    identity: (string | Uint8Array)[],
    recordings: LabelledRecording[],
    chunks: ChunkReceipt[] = [],
  ): Promise<Stored[]> {
    const { parts, stacks } = checkedParts(recordings);
    const hash = identity.reduce((sofar, part) => sofar.update(part), createHash('sha256'));
    const created: string[] = [];
    const placed = new Map<Window, Placed>();
    /** For each service that has the upload already: how much later it is stored than it would be now. */
    const shiftsMs = new Map<string, number>();
    try {
      const byService: [string, Batch[]][] = [];
      const filled = parts.filter(({ windows }) => windows.length > 0);
      for (const [index, [name, ofService]] of [...groupBy(filled, ({ recording }) => recording.service)].entries()) {
        const existing = await findService(this.sql, name);
        if (!existing) created.push(name);
        const service = existing ?? (await ensureService(this.sql, name));
        for (const part of ofService) placeInTime(part, service);
        const runId = runIdOf(index === 0 ? hash : hash.copy().update(name));
        const batch = this.batchOf(ofService, stacks.get(name) as BatchStacks, runId, chunks);
        // An upload is stored whole, so a receipt of any type stands for all of it.
        const [receipt] = await findUploadReceipts(this.sql, service.id, [runId]);
        if (receipt) shiftsMs.set(name, receipt.startMs - earliestMs(batch));
        else byService.push([name, [batch]]);
      }
      for (const [index, [result]] of (await this.writer.writeAll(byService)).entries()) {
        const [name, [batch]] = byService[index];
        if (result.outcome === 'stored') for (const place of result.placed) placed.set(place.window, place);
        else if (result.outcome === 'duplicate' && result.receipt.type !== CHUNK)
          shiftsMs.set(name, result.startMs - earliestMs(batch));
        else
          throw new UserError(
            'A part of this recording was stored by another import meanwhile. Send it again.',
            'unavailable',
          );
      }
    } catch (error) {
      // If the database is away, this fails too, and the first error is the one to tell.
      await Promise.allSettled(created.map((name) => discardUnusedService(this.sql, name)));
      throw error;
    }
    return parts.map(({ recording, windows, firstOffsetMs }) => {
      const [first] = windows;
      const shiftMs = first && shiftsMs.get(recording.service);
      const firstMs = first && (placed.get(first)?.startMs ?? startOf(first) + (shiftMs ?? 0));
      const fromMs = first ? firstMs - firstOffsetMs : recording.startMs;
      return {
        duplicate: shiftMs !== undefined,
        moved: placed.has(first) && firstMs !== first.startMs,
        overQuota: windows.some((window) => placed.get(window)?.isOverQuota),
        fromMs,
        toMs: fromMs + keptDurationMs(recording),
      };
    });
  }

  private batchOf(parts: Part[], stacks: BatchStacks, runId: Uint8Array, chunks: ChunkReceipt[]): Batch {
    const batch: Batch = { stacks, windows: parts.flatMap(({ windows }) => windows), receipts: [] };
    const offsetMs = earliestMs(batch) - startOf(batch.windows[0]);
    const ofChunk = ({ id, fromByte, toByte, startMs }: ChunkReceipt): Receipt => ({
      runId: id,
      type: CHUNK,
      from: fromByte,
      to: toByte,
      offsetMs: startMs - parts[0].firstOffsetMs,
    });
    batch.receipts = [{ runId, type: this.receiptType, from: 0, to: 1, offsetMs }, ...chunks.map(ofChunk)];
    return batch;
  }
}

function earliestMs({ windows }: Batch): number {
  return windows.reduce((earliest, window) => Math.min(earliest, startOf(window)), Number.POSITIVE_INFINITY);
}
