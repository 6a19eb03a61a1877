import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../profile/errors.ts';
import type { Stoppable } from '../../runtime/shutdown.ts';
import { errorCode, type Folder } from './folder.ts';

const PREFIX = 'lock-';
const ATTEMPTS = 5;

async function isHeld(folder: Folder, name: string): Promise<boolean> {
  const socket = connect(folder.pathOf(name));
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    if (!['ECONNREFUSED', 'ENOENT'].includes(errorCode(error))) return true;
    folder.remove(name);
    return false;
  } finally {
    socket.destroy();
  }
}

/**
 * Takes a folder for this process by listening on a socket in it. Unlike a lock file that goes stale, it is free the
 * moment its holder is killed, and stays held while its holder is paused.
 */
export async function lockFolder(folder: Folder): Promise<Stoppable> {
  for (let attempt = 1; ; attempt++) {
    const own = PREFIX + randomBytes(8).toString('hex');
    const server = createServer((socket) => socket.destroy()).listen(folder.pathOf(own));
    await once(server, 'listening');
    const stop = async (): Promise<void> => void (await once(server.close(), 'close'));
    const others = folder.names().filter((name) => name.startsWith(PREFIX) && name !== own);
    const held = await Promise.all(others.map((name) => isHeld(folder, name)));
    if (!held.includes(true) && folder.has(own)) return { stop };
    await stop();
    if (attempt === ATTEMPTS) {
      throw new UserError(
        `Another daemon is using ${folder.shownPath}. One daemon serves all of a spool's JVMs: stop the other, or give this one another --spool.`,
        'conflict',
      );
    }
    // Two that start together each see the other.
    await sleep(50 + Math.random() * 200);
  }
}
