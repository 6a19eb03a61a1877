import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { FRAME_KINDS, type FunctionInfo } from '../../profile/model.ts';
import { type Compressor, pack, unpack } from './packing.ts';

const VERSION = 1;
const FIRST_KIND_CODE = 64;
/** Added to a kind's code where the file is named for the class, and so is left out. */
const USUAL_FILE = 32;

/** Names are most of what a small service stores, and are written once, so they are worth the slower compressor. */
const BROTLI: Compressor = {
  compress: (plain) =>
    brotliCompressSync(plain, {
      params: { [constants.BROTLI_PARAM_QUALITY]: 6, [constants.BROTLI_PARAM_LGWIN]: 18 },
    }),
  expand: brotliDecompressSync,
};

/** `Cart.java` for `shop.Cart$Line.total`. */
function usualFile(name: string): string {
  const end = name.lastIndexOf('.');
  const start = name.lastIndexOf('.', end - 1) + 1;
  const inner = name.indexOf('$', start);
  return `${name.slice(start, inner >= 0 && inner < end ? inner : end)}.java`;
}

/** For each function: a character for its kind, its name, NUL, its file, NUL. */
export function encodeNames(functions: FunctionInfo[]): Uint8Array {
  const texts = functions.map(({ name, file, kind }) => {
    const isUsual = file === usualFile(name);
    const code = FIRST_KIND_CODE + FRAME_KINDS.indexOf(kind) + (isUsual ? USUAL_FILE : 0);
    return `${String.fromCharCode(code)}${name}\0${isUsual ? '' : file}\0`;
  });
  return pack(VERSION, Buffer.from(texts.join('')), BROTLI);
}

export function decodeNames(blob: Uint8Array): FunctionInfo[] {
  const { buffer } = unpack(VERSION, blob, BROTLI);
  const texts = Buffer.from(buffer.buffer, buffer.byteOffset, buffer.length).toString().split('\0');
  const functions: FunctionInfo[] = [];
  for (let i = 0; i + 1 < texts.length; i += 2) {
    const code = texts[i].charCodeAt(0) - FIRST_KIND_CODE;
    const name = texts[i].slice(1);
    const file = code >= USUAL_FILE ? usualFile(name) : texts[i + 1];
    functions.push({ name, file, kind: FRAME_KINDS[code % USUAL_FILE] ?? 'unknown' });
  }
  return functions;
}
