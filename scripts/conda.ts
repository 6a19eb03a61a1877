import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { execute, findProgram, whileLocked } from './native-toolchain.ts';

export const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'fleetflame');

/** The folder of a conda-forge package such as `k6=1`, installed into the cache under `name`, once. */
export async function condaPackage(name: string, spec: string): Promise<string> {
  const prefix = join(CACHE, name);
  const marker = join(prefix, '.complete');
  if (existsSync(marker)) return prefix;
  const micromamba = findProgram('micromamba');
  if (!micromamba) throw new Error(`Install micromamba: it is needed to fetch ${spec}.`);

  // A conda environment cannot be moved, so it is made in place, under a lock.
  mkdirSync(CACHE, { recursive: true });
  await whileLocked(CACHE, async () => {
    if (!existsSync(marker)) await execute(micromamba, ['create', '-qy', '-p', prefix, '-c', 'conda-forge', spec]);
    writeFileSync(marker, '');
  });
  return prefix;
}
