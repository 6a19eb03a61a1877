import { randomUUID } from 'node:crypto';
import { accessSync, chmodSync, constants, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { UserError } from '../../profile/errors.ts';
import { LIBRARY_NAME } from './agent-options.ts';
import { attempt, causeOf } from './folder.ts';

/** Whatever the umask: a JVM of any user that cannot read its -agentpath does not start. */
const OPEN_TO_ALL = 0o755;

function makeFolder(folder: string): void {
  const umask = process.umask(0o777 & ~OPEN_TO_ALL);
  try {
    mkdirSync(folder, { recursive: true });
  } finally {
    process.umask(umask);
  }
}

function checkRunnable(path: string): void {
  try {
    accessSync(path, constants.X_OK);
  } catch {
    throw new UserError('it is on a noexec mount, from which a JVM cannot load a library');
  }
}

function replace(path: string, content: Buffer, check?: (path: string) => void): void {
  const draft = `${path}.${randomUUID()}.partial`;
  try {
    writeFileSync(draft, content, { flag: 'wx', flush: true });
    chmodSync(draft, OPEN_TO_ALL);
    check?.(draft);
    renameSync(draft, path);
  } finally {
    attempt(() => rmSync(draft, { force: true }));
  }
}

function holds(path: string, content: Buffer): boolean {
  return attempt(() => readFileSync(path))?.equals(content) ?? false;
}

/**
 * Puts the library and the jars in a folder and returns the library's path. At every moment, and after a power cut, each
 * is whole. A JVM that has the old one open keeps it.
 */
export function copyLibrary(library: Buffer, folder: string, jars: string[]): string {
  const path = join(resolve(folder), LIBRARY_NAME);
  try {
    if (path.includes('=')) throw new UserError('in -agentpath, the path ends at the first "="');
    makeFolder(resolve(folder));
    if (holds(path, library)) checkRunnable(path);
    else replace(path, library, checkRunnable);
    for (const jar of jars) {
      const copy = join(resolve(folder), basename(jar));
      const content = readFileSync(jar);
      if (!holds(copy, content)) replace(copy, content);
    }
    return path;
  } catch (error) {
    throw new UserError(`The agent cannot be copied to ${resolve(folder)}: ${causeOf(error)}. Name another folder.`);
  }
}
