import { gunzipSync, gzipSync } from 'node:zlib';
import { ByteReader, ByteWriter } from '../../../profile/bytes.ts';
import { UserError } from '../../../profile/errors.ts';
import { MAX_SPOOL_FILE_BYTES } from '../spool/read-window.ts';
import type { ReadSettings } from '../spool/window-frames.ts';
import type { WindowHeader } from '../stream/window.ts';

const VERSION = 1;
export const MAX_WINDOW_FILE_BYTES = MAX_SPOOL_FILE_BYTES + (1 << 20);

export interface WindowFile {
  header: WindowHeader;
  settings: ReadSettings;
  /** As the agent wrote it. */
  pprof: Buffer;
}

/** Gzip, for its checksum too, around: a version, the length and JSON of the header and settings, then the pprof. */
export function encodeWindow({ pprof, ...head }: WindowFile, compress: boolean): Buffer {
  const json = Buffer.from(JSON.stringify(head));
  const content = Buffer.concat([new ByteWriter().varint(VERSION).varint(json.length).finish(), json, pprof]);
  return gzipSync(content, { level: compress ? 3 : 0, chunkSize: content.length + 4096 });
}

export function decodeWindow(file: Uint8Array): WindowFile {
  const content = gunzipSync(file, { maxOutputLength: MAX_WINDOW_FILE_BYTES });
  const reader = new ByteReader(content);
  if (reader.varint() !== VERSION) throw new UserError('a newer Fleetflame wrote it');
  const head = JSON.parse(content.toString('utf8', reader.skip(reader.varint()), reader.position));
  return { ...head, pprof: content.subarray(reader.position) };
}
