import { isUtf8 } from 'node:buffer';

const LENIENT = new TextDecoder();
const STRICT = new TextDecoder('utf-8', { fatal: true });

/** The UTF-16 unit that three bytes spell if it is a surrogate, and else 0. */
function surrogateAt(bytes: Uint8Array, at: number): number {
  if (bytes[at] !== 0xed || (bytes[at + 1] & 0xe0) !== 0xa0 || (bytes[at + 2] & 0xc0) !== 0x80) return 0;
  return 0xd000 | ((bytes[at + 1] & 0x3f) << 6) | (bytes[at + 2] & 0x3f);
}

function standardUtf8(bytes: Uint8Array): Uint8Array {
  const standard = Buffer.allocUnsafe(bytes.length);
  let length = 0;
  for (let at = 0; at < bytes.length; ) {
    const first = surrogateAt(bytes, at);
    if (first !== 0) {
      const second = first < 0xdc00 ? surrogateAt(bytes, at + 3) : 0;
      const isPair = second >= 0xdc00;
      // Java allows half a pair in a name, which is written as U+FFFD.
      length += standard.write(isPair ? String.fromCharCode(first, second) : '\ufffd', length);
      at += isPair ? 6 : 3;
    } else if (bytes[at] === 0xc0 && bytes[at + 1] === 0x80) {
      standard[length++] = 0;
      at += 2;
    } else standard[length++] = bytes[at++];
  }
  return standard.subarray(0, length);
}

/**
 * Decodes UTF-8, and also the JVM's form of it, which spells NUL in two bytes and a character past U+FFFF in six.
 * Other bad bytes become U+FFFD, or with `fatal` throw as they do in `TextDecoder`.
 */
export function decodeModifiedUtf8(bytes: Uint8Array, { fatal = false } = {}): string {
  return (fatal ? STRICT : LENIENT).decode(isUtf8(bytes) ? bytes : standardUtf8(bytes));
}
