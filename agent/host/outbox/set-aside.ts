import { lstatSync } from 'node:fs';
import type { Folder } from '../folder.ts';

const MAX_FILES = 100;
const MAX_BYTES = 64 << 20;

/** Keeps a file for someone to look at, and removes the oldest ones past the limits. */
export function keepForInspection(folder: Folder, name: string, content: Uint8Array): void {
  folder.write(name, [content]);
  const files = folder.names().map((name) => ({ name, stats: lstatSync(folder.pathOf(name)) }));
  files.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs);
  let bytes = 0;
  for (const [newer, { name, stats }] of files.entries()) {
    bytes += stats.size;
    if (newer >= MAX_FILES || bytes > MAX_BYTES) folder.remove(name);
  }
}
