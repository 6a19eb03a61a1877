import { createHash } from 'node:crypto';
import type { ImportedFile } from '../../../profile/formats/imported.ts';
import { type ChunkHeader, readHeaders, sizeOf, spanOf } from '../../../profile/formats/jfr/headers.ts';
import type { Queries } from '../../../store/database.ts';
import { findUploadReceipts } from '../../../store/receipts.ts';
import { findService } from '../../../store/services.ts';
import { explained } from '../read-upload.ts';
import { type ChunkReceipt, runIdOf, type Stored } from './recording-store.ts';

export const UNREADABLE_JFR = 'The JFR recording cannot be read';

/** What is to be stored of a file. */
export interface NewPart {
  file: ImportedFile;
  /** Where it starts, from the start of the whole file. */
  offsetMs: number;
  chunks: ChunkReceipt[];
  /** Set if nothing is new. `file` is then all of it. */
  duplicate?: Stored;
}

interface FileChunk {
  header: ChunkHeader;
  receiptId: Uint8Array;
  receiptBytes: number;
  /** How much of it an earlier import has stored, and where it starts there. */
  stored?: { bytes: number; startMs: number };
}

async function findChunks(
  sql: Queries,
  serviceId: number,
  bytes: Uint8Array,
  headers: ChunkHeader[],
  scope: string,
): Promise<FileChunk[]> {
  const receiptIds = headers.map(({ id }) => runIdOf(createHash('sha256').update(`${scope}chunk ${id}`)));
  const receipts = await findUploadReceipts(sql, serviceId, receiptIds);

  // A database may know a file only as a whole. An earlier dump is the start of a later one, so try each start.
  const ends = headers.map(({ end }) => end).sort((a, b) => a - b);
  const hash = createHash('sha256').update(scope);
  const startIds = ends.map((end, index) => runIdOf(hash.update(bytes.subarray(ends[index - 1] ?? 0, end))));
  const starts = await findUploadReceipts(sql, serviceId, startIds);
  const longest = starts.findLastIndex(Boolean);
  const fileStartMs = spanOf(headers).startMs;
  const storedStartMs = Math.min(...starts.map((start) => start?.startMs ?? Number.POSITIVE_INFINITY));

  return headers.map((header, index) => {
    const receipt = receipts[index];
    const startMs = receipt?.startMs ?? storedStartMs + Math.floor(header.startMs) - fileStartMs;
    const stored = longest >= 0 && header.end <= ends[longest] ? { bytes: sizeOf(header), startMs } : receipt;
    return { header, receiptId: receiptIds[index], receiptBytes: receipt?.bytes ?? 0, stored };
  });
}

function duplicateOf(chunks: FileChunk[]): Stored {
  const headers = chunks.flatMap(({ header, stored }) =>
    stored ? { ...header, startMs: stored.startMs, durationMs: spanOf([header]).durationMs } : [],
  );
  const { startMs, durationMs } = spanOf(headers);
  return { duplicate: true, moved: false, overQuota: false, fromMs: startMs, toMs: startMs + Math.max(1, durationMs) };
}

/**
 * Each dump of a running recording repeats the chunks of the one before. Reads those that no upload with the same
 * parameters, which `scope` spells, has stored. `read` gets nothing if it is to read them all.
 */
export async function readNewChunks(
  sql: Queries,
  bytes: Uint8Array,
  { service: serviceName, scope }: { service: string; scope: string },
  read: (storedBytes?: Map<string, number>) => ImportedFile,
): Promise<NewPart> {
  const { headers } = explained(UNREADABLE_JFR, () => readHeaders(bytes));
  const service = await findService(sql, serviceName);
  const chunks = await findChunks(sql, service?.id ?? 0, bytes, headers, scope);
  const storedBytes = new Map(chunks.flatMap(({ header, stored }) => (stored ? [[header.id, stored.bytes]] : [])));
  const file = read(storedBytes.size > 0 ? storedBytes : undefined);
  if (storedBytes.size > 0 && file.profiles.length === 0)
    return { file: read(), offsetMs: 0, chunks: [], duplicate: duplicateOf(chunks) };

  if (storedBytes.size > 0) {
    const reason = `An earlier file held them, and they count once. ${storedBytes.size} of ${chunks.length} in all.`;
    file.skipped.unshift({ type: 'repeated chunks', reason });
  }
  const receipts = chunks.map(({ header, receiptId, receiptBytes }) => ({
    id: receiptId,
    fromByte: receiptBytes,
    toByte: sizeOf(header),
    startMs: Math.floor(header.startMs) - file.startMs,
  }));
  return {
    file,
    offsetMs: file.startMs - spanOf(headers).startMs,
    chunks: receipts.filter(({ fromByte, toByte }) => fromByte < toByte),
  };
}
