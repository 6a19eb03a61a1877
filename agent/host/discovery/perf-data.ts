const MAGIC = 0xcafec0c0;
const ENTRY_HEADER_BYTES = 20;
const BYTE_VECTOR = 'B'.charCodeAt(0);
const MAX_NAME_BYTES = 256;

export const MAX_PERF_DATA_BYTES = 2 << 20;

function textAt(bytes: Buffer, start: number, end: number): string {
  const field = bytes.subarray(start, end);
  const terminator = field.indexOf(0);
  return field.toString('utf8', 0, terminator < 0 ? field.length : terminator);
}

/** The text counters in a JVM's `hsperfdata` file, such as `java.property.java.version`. */
export function parsePerfData(bytes: Buffer): Map<string, string> {
  const texts = new Map<string, string>();
  if (bytes.length < 32 || bytes.readUInt32BE(0) !== MAGIC) return texts;
  let entry = bytes.readUInt32LE(24);
  for (let left = bytes.readUInt32LE(28); left > 0 && entry + ENTRY_HEADER_BYTES <= bytes.length; left--) {
    const length = bytes.readUInt32LE(entry);
    if (length < ENTRY_HEADER_BYTES) break;
    if (bytes[entry + 12] === BYTE_VECTOR) {
      const end = entry + length;
      const name = entry + bytes.readUInt32LE(entry + 4);
      const value = entry + bytes.readUInt32LE(entry + 16);
      texts.set(textAt(bytes, name, Math.min(end, name + MAX_NAME_BYTES)), textAt(bytes, value, end));
    }
    entry += length;
  }
  return texts;
}
