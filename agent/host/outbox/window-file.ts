import { crc32, deflateSync, inflateSync } from 'node:zlib';
import { ByteReader, ByteWriter } from '../../../profile/bytes.ts';
import { UserError } from '../../../profile/errors.ts';
import { MAX_SPOOL_FILE_BYTES } from '../spool/spool-window.ts';
import type { ReadSettings } from '../spool/window-functions.ts';
import type { WindowHeader } from '../stream/window.ts';

const VERSION = 1;
export const MAX_WINDOW_FILE_BYTES = MAX_SPOOL_FILE_BYTES + (1 << 20);

export interface WindowFile {
  header: WindowHeader;
  settings: ReadSettings;
  /** As the agent wrote it. */
  pprof: Buffer;
}

/**
 * The parts of a file: a version and a CRC-32 of the rest, the length and text of a JSON head, then the pprof. A window
 * that is about to be sent is not worth compressing, nor even copying.
 */
export function encodeWindow({ pprof, header, settings }: WindowFile, isDeflated: boolean): Uint8Array[] {
  const json = Buffer.from(JSON.stringify({ header, settings, isDeflated }));
  const head = new ByteWriter().varint(json.length).bytes(json).finish();
  const body = isDeflated ? deflateSync(pprof, { level: 3 }) : pprof;
  return [
    new ByteWriter()
      .varint(VERSION)
      .varint(crc32(body, crc32(head)))
      .finish(),
    head,
    body,
  ];
}

function decodeParts(file: Buffer): Omit<WindowFile, 'pprof'> & { isDeflated: boolean; body: Buffer } {
  const reader = new ByteReader(file);
  if (reader.varint() !== VERSION) throw new UserError('its version is unknown');
  if (reader.varint() !== crc32(file.subarray(reader.position))) throw new UserError('its checksum is wrong');
  const head = JSON.parse(file.toString('utf8', reader.skip(reader.varint()), reader.position));
  return { ...head, body: file.subarray(reader.position) };
}

export function decodeHeader(file: Buffer): WindowHeader {
  return decodeParts(file).header;
}

export function decodeWindow(file: Buffer): WindowFile {
  const { header, settings, isDeflated, body } = decodeParts(file);
  return { header, settings, pprof: isDeflated ? inflateSync(body, { maxOutputLength: MAX_SPOOL_FILE_BYTES }) : body };
}
