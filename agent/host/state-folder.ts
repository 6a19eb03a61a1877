import { mkdirSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { UserError } from '../../profile/errors.ts';
import { userStatePath } from '../../runtime/package.ts';
import { causeOf, Folder } from './folder.ts';

/** Inside a spool, the folder of the daemon that was given that spool. Other daemons leave such a spool alone. */
export const DAEMON_FOLDER = 'daemon';

function defaultStatePath(spools: string[]): string {
  if (spools.length > 0) return join(spools[0], DAEMON_FOLDER);
  if (process.geteuid?.() === 0) return join('/var/lib/fleetflame', DAEMON_FOLDER);
  return userStatePath(DAEMON_FOLDER);
}

/** Opens the folder that holds all that the daemon keeps. */
export function openStateFolder(state: string | undefined, spools: string[]): Folder {
  // Always a folder of its own, so that `--state` may name one that holds other things.
  const path = resolve(state ? join(state, DAEMON_FOLDER) : defaultStatePath(spools));
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    return Folder.open(dirname(path)).use((parent) => parent.privateFolder(basename(path)));
  } catch (error) {
    throw new UserError(
      `The daemon cannot keep its files in ${path}: ${causeOf(error)}. Name another folder with --state.`,
    );
  }
}
