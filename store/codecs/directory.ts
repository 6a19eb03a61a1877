import { ByteReader, ByteWriter } from '../../profile/bytes.ts';
import { checkVersion } from './packing.ts';

const VERSION = 1;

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
  const writer = new ByteWriter().varint(VERSION);
  for (const value of [day, serial, firstMs, dictionary, dictionarySize, windows.length]) writer.varint(value);
  for (const { seriesId, groupId, startMs, durationMs, samples, failedSamples, weight, bytes } of windows) {
    for (const value of [seriesId, groupId, startMs - firstMs, durationMs, samples, failedSamples, weight, bytes])
      writer.varint(value);
  }
  return writer.finish();
}

/** Reads directories that lie end to end. */
export function decodeDirectories(blob: Uint8Array, visit: (window: DirectoryEntry) => void): void {
  for (const reader = new ByteReader(blob); reader.hasMore; ) {
    checkVersion(reader.varint(), VERSION);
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
      };
      offset += window.bytes;
      visit(window);
    }
  }
}
