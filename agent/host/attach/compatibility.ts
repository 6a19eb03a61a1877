import { basename } from 'node:path';

/** The soname that marks a library built for both glibc and musl. */
export const PORTABLE_NAME = 'libfleetflame-portable.so';

const ELF_HEADER_BYTES = 20;
const USE_A_RELEASE = 'A release of Fleetflame has an agent for musl, and for glibc 2.17 and later';
const PROCESSORS = new Map([
  [3, 'x86'],
  [40, 'arm'],
  [62, 'x64'],
  [183, 'arm64'],
]);

function processorOf(elf: Buffer): string {
  if (elf.length < ELF_HEADER_BYTES || elf.toString('latin1', 0, 4) !== '\x7fELF') return 'an unknown processor';
  const machine = elf.readUInt16LE(18);
  return `${PROCESSORS.get(machine) ?? `processor ${machine}`} (${elf[4] === 2 ? 64 : 32}-bit)`;
}

/** The N of the newest `GLIBC_2.N` that a library needs or, for glibc itself, offers. 0 if there is none. */
function newestGlibc(elf: Buffer): number {
  let newest = 0;
  for (let at = elf.indexOf('\0GLIBC_2.'); at >= 0; at = elf.indexOf('\0GLIBC_2.', at + 1)) {
    newest = Math.max(newest, Number.parseInt(elf.toString('latin1', at + 9, at + 12), 10) || 0);
  }
  return newest;
}

export function isPortable(library: Buffer): boolean {
  return library.includes(`\0${PORTABLE_NAME}\0`);
}

export interface Platform {
  /** The start of the JVM's executable. */
  executable: Buffer;
  libcPath: string;
  /** Missing if the file was replaced since. The loader then makes the same check of versions itself. */
  libc?: Buffer;
}

/** Why the agent's library must not be loaded into a process, if so. */
export function incompatibility(library: Buffer, { executable, libcPath, libc }: Platform): string | undefined {
  const [built, running] = [library, executable].map(processorOf);
  if (built !== running) return `It runs on ${running}, and the agent was built for ${built}`;
  const needed = newestGlibc(library);
  if (libcPath === '') return 'Its C library is neither glibc nor musl';
  // musl ignores symbol versions, so a glibc build may load there and crash later.
  // On Debian its file is libc.so, a name that glibc's never has.
  if (/musl|^libc\.so$/.test(basename(libcPath))) {
    if (needed === 0 || isPortable(library)) return undefined;
    return `It uses musl, and the agent was built for glibc. ${USE_A_RELEASE}`;
  }
  if (needed === 0) return `It uses glibc, and the agent was not built for glibc. ${USE_A_RELEASE}`;
  const offered = libc ? newestGlibc(libc) : needed;
  if (offered >= needed) return undefined;
  return `It uses glibc 2.${offered}, and the agent needs 2.${needed}. ${USE_A_RELEASE}`;
}
