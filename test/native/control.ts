import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const ALL_TYPES = 'types=cpu+wall+alloc+lock';

/** Plays the daemon's part in a run's folder. */
export function writeControl(folder: string, lines: string[]): void {
  writeFileSync(join(folder, '.control'), lines.join('\n'));
  renameSync(join(folder, '.control'), join(folder, 'control'));
}

export function readApplied(folder: string): Record<string, unknown> | undefined {
  const path = join(folder, 'applied.json');
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined;
}
