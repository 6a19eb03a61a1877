import { basename, dirname } from 'node:path';
import { Folder } from '../folder.ts';

/** Opens a folder as a process sees it, in a container or not, following none of its links. */
export function openInProcess(pid: number, path: string): Folder {
  const base = `/proc/${pid}/${path.startsWith('/') ? 'root' : 'cwd'}`;
  return Folder.open(base).use((folder) => folder.folder(path));
}

export function readInProcess(pid: number, path: string, maxBytes: number): Buffer {
  return openInProcess(pid, dirname(path)).use((folder) =>
    folder.entry(basename(path)).use((file) => file.readStart(maxBytes)),
  );
}
