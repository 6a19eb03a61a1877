import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { lock } from 'proper-lockfile';
import { messageOf, UserError } from '../profile/errors.ts';
import { codeOf, type DatabaseAddress } from './database.ts';

export interface EmbeddedSettings {
  clusterFolder: string;
  socketPath: string;
}

/** A killed process leaves its lock behind; it is taken over once it has not been renewed for this long. */
const STALE_LOCK_MS = 5000;

function clusterIn(dataFolder: string): string {
  return join(dataFolder, 'postgres');
}

export function hasEmbeddedDatabase(dataFolder: string): boolean {
  return existsSync(join(clusterIn(dataFolder), 'PG_VERSION'));
}

async function lockFolder(folder: string): Promise<() => Promise<void>> {
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    return await lock(folder, {
      lockfilePath: join(folder, 'lock'),
      stale: STALE_LOCK_MS,
      update: 1000,
      retries: { retries: 28, factor: 1, minTimeout: 250 },
    });
  } catch (error) {
    const cause =
      codeOf(error) === 'ELOCKED'
        ? 'is in use by another process. Stop that, or choose'
        : `cannot be used (${messageOf(error)}). Choose`;
    throw new UserError(`The data folder ${folder} ${cause} another folder with --data.`);
  }
}

/** Runs PGlite on a thread of its own, behind a Unix socket in a private folder. */
export async function startEmbeddedDatabase(
  dataFolder: string,
): Promise<{ address: DatabaseAddress; stop(): Promise<void> }> {
  const unlock = await lockFolder(dataFolder);
  const socketFolder = await mkdtemp(join(tmpdir(), 'fleetflame.db.'));
  const release = async (): Promise<void> => {
    await rm(socketFolder, { recursive: true, force: true });
    await unlock();
  };
  const settings: EmbeddedSettings = { clusterFolder: clusterIn(dataFolder), socketPath: join(socketFolder, 'socket') };
  const thread = new Worker(new URL('embedded-thread.js', import.meta.url), { workerData: settings });
  try {
    await once(thread, 'message');
  } catch (error) {
    await release();
    throw new UserError(`The embedded database in ${dataFolder} did not start: ${messageOf(error)}`);
  }
  return {
    address: { embeddedSocket: settings.socketPath },
    stop: async () => {
      thread.postMessage('stop');
      await once(thread, 'message');
      await thread.terminate();
      await release();
    },
  };
}
