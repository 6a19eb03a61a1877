import { readFileSync } from 'node:fs';
import { incompatibility } from './attach/compatibility.ts';
import { attempt, Handle } from './folder.ts';

const LIBC_PATH = /\/.*\/(ld-musl-.*|libc\.musl-.*|libc\.so.*|libc-[\d.]+\.so)$/m;

/** Why the library would not load on this machine, going by Node's own processor and C library. */
export function misfitHere(library: Buffer): string | undefined {
  const [libcPath] = LIBC_PATH.exec(attempt(() => readFileSync('/proc/self/maps', 'utf8')) ?? '') ?? [];
  const executable = attempt(() => Handle.following(process.execPath).use((file) => file.readStart(64)));
  if (!libcPath || !executable) return undefined;
  return incompatibility(library, { executable, libcPath, libc: attempt(() => readFileSync(libcPath)) });
}
