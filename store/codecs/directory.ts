import { ByteReader, ByteWriter } from '../../profile/bytes.ts';
import { checkVersion } from './packing.ts';

const VERSION = 1;
/** In this one each window ends with the length of its signals, and then those. */
const VERSION_WITH_SIGNALS = 2;

/** What all windows of a segment share. */
export interface Segment {
  day: number;
  /** Of its last window. */
  serial: number;
  firstMs: number;
  dictionary: number;
  /** Its windows need no more of the dictionary than this. */
  dictionarySize: number;
}

export interface ListedWindow {
  seriesId: number;
  groupId: number;
  startMs: number;
  durationMs: number;
  samples: number;
  failedSamples: number;
  weight: number;
  /** Its length among the segment's entries. */
  bytes: number;
  /** As signals.ts lays them out. They are few bytes, and here they take no read of their own. */
  signals?: Uint8Array;
}

/** A stored window, without its samples. */
export interface DirectoryEntry extends ListedWindow {
  segment: Segment;
  serial: number;
  offset: number;
  windows: number;
}

/** It says all about its segment, so that many can be read as one value. */
export function encodeDirectory(segment: Segment, windows: ListedWindow[]): Uint8Array {
  const { day, serial, firstMs, dictionary, dictionarySize } = segment;
  const hasSignals = windows.some(({ signals }) => signals);
  const writer = new ByteWriter().varint(hasSignals ? VERSION_WITH_SIGNALS : VERSION);
  for (const value of [day, serial, firstMs, dictionary, dictionarySize, windows.length]) writer.varint(value);
  for (const { seriesId, groupId, startMs, durationMs, samples, failedSamples, weight, bytes, signals } of windows) {
    for (const value of [seriesId, groupId, startMs - firstMs, durationMs, samples, failedSamples, weight, bytes])
      writer.varint(value);
    if (hasSignals) writer.varint(signals?.length ?? 0);
    if (signals) writer.bytes(signals);
  }
  return writer.finish();
}

function readSignals(reader: ByteReader): Uint8Array | undefined {
  const length = reader.varint();
  const { buffer, byteOffset } = reader.buffer;
  // Not `subarray`, which for a Buffer takes several times as long.
  return length > 0 ? new Uint8Array(buffer, byteOffset + reader.skip(length), length) : undefined;
}

/** Reads directories that lie end to end. */
export function decodeDirectories(blob: Uint8Array, visit: (window: DirectoryEntry) => void): void {
  for (const reader = new ByteReader(blob); reader.hasMore; ) {
    const version = reader.varint();
    if (version !== VERSION_WITH_SIGNALS) checkVersion(version, VERSION);
    const segment = {
      day: reader.varint(),
      serial: reader.varint(),
      firstMs: reader.varint(),
      dictionary: reader.varint(),
      dictionarySize: reader.varint(),
    };
    for (let serial = segment.serial - reader.varint() + 1, offset = 0; serial <= segment.serial; serial++) {
      const window = {
        segment,
        serial,
        offset,
        windows: 1,
        seriesId: reader.varint(),
        groupId: reader.varint(),
        startMs: segment.firstMs + reader.varint(),
        durationMs: reader.varint(),
        samples: reader.varint(),
        failedSamples: reader.varint(),
        weight: reader.varint(),
        bytes: reader.varint(),
        signals: version === VERSION_WITH_SIGNALS ? readSignals(reader) : undefined,
      };
      offset += window.bytes;
      visit(window);
    }
  }
}
