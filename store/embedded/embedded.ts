import { once } from 'node:events';
import { existsSync, statSync } from 'node:fs';
import { mkdir, mkdtemp, rm, rmdir } from 'node:fs/promises';
import { createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { lock } from 'proper-lockfile';
import { messageOf, UserError } from '../../profile/errors.ts';
import { codeOf, type DatabaseAddress } from '../database.ts';

type Level = 'info' | 'warn' | 'error';
type Log = Record<Level, (message: string) => void>;

/** What the database's thread tells its parent. */
export type EmbeddedReport =
  { kind: 'ready' } | { kind: 'crashed'; cause: string } | { kind: 'log'; level: Level; message: string };

export interface EmbeddedSettings {
  clusterFolder: string;
  socketPath: string;
}

/** A killed process leaves its lock behind; it is taken over once it has not been renewed for this long. */
const STALE_LOCK_MS = 5000;
/** Long enough for a lock to go stale, or for the process before this one to stop. */
const LOCK_RETRIES = { retries: 28, factor: 1, minTimeout: 250 };
const RESTART_PAUSE_MS = 3000;

function clusterIn(dataFolder: string): string {
  return join(dataFolder, 'postgres');
}

export function hasEmbeddedDatabase(dataFolder: string): boolean {
  return existsSync(join(clusterIn(dataFolder), 'PG_VERSION'));
}

/** A process that is suspended renews no lock file. It does keep an abstract socket, which the kernel frees at its death. */
async function holdSocket(folder: string): Promise<Server> {
  const { dev, ino } = statSync(folder, { bigint: true });
  for (let retries = LOCK_RETRIES.retries; ; retries--) {
    const server = createServer((socket) => socket.destroy()).unref();
    try {
      await once(server.listen(`\0fleetflame.data.${dev}.${ino}`), 'listening');
      return server;
    } catch (error) {
      if (codeOf(error) !== 'EADDRINUSE' || retries === 0) throw error;
      await sleep(LOCK_RETRIES.minTimeout);
    }
  }
}

/** After the clock has stepped back, a lock's time says nothing of its age. Only a live holder changes it. */
async function removeIfAbandoned(lockPath: string): Promise<void> {
  const renewedMs = (): number => statSync(lockPath, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const seenMs = renewedMs();
  if (seenMs <= Date.now()) return;
  await sleep(STALE_LOCK_MS);
  if (renewedMs() === seenMs) await rmdir(lockPath);
}

/** The lock file also keeps out processes in other containers and on other machines. */
async function lockFolder(folder: string): Promise<() => Promise<void>> {
  const lockfilePath = join(folder, 'lock');
  let socket: Server | undefined;
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    if (process.platform === 'linux') socket = await holdSocket(folder);
    await removeIfAbandoned(lockfilePath);
    const unlock = await lock(folder, { lockfilePath, stale: STALE_LOCK_MS, update: 1000, retries: LOCK_RETRIES });
    return () => unlock().finally(() => socket?.close());
  } catch (error) {
    socket?.close();
    const cause = ['ELOCKED', 'EADDRINUSE'].includes(codeOf(error))
      ? 'is in use by another process. Stop that, or choose'
      : `cannot be used (${messageOf(error)}). Choose`;
    throw new UserError(`The data folder ${folder} ${cause} another folder with --data.`);
  }
}

/** Runs the database's thread until it is stopped or fails. Returns why it ended. */
function runThread(settings: EmbeddedSettings, stopping: AbortSignal, onReady: () => void, log?: Log): Promise<string> {
  const thread = new Worker(new URL('embedded-thread.js', import.meta.url), { workerData: settings });
  const stop = (): void => thread.postMessage('stop');
  stopping.addEventListener('abort', stop);
  let cause = 'its thread ended';
  thread.on('message', (report: EmbeddedReport) => {
    if (report.kind === 'ready') onReady();
    else if (report.kind === 'crashed') cause = report.cause;
    else log?.[report.level](report.message);
  });
  thread.on('error', (error) => {
    cause = messageOf(error);
  });
  return new Promise((resolve) =>
    thread.on('exit', () => {
      stopping.removeEventListener('abort', stop);
      resolve(cause);
    }),
  );
}

/** Starts the database again whenever it crashes, as a postmaster does. Only a failure of its first start is thrown. */
async function supervise(
  settings: EmbeddedSettings,
  stopping: AbortSignal,
  onStarted: () => void,
  log?: Log,
): Promise<void> {
  let hasStarted = false;
  let loggedCause = '';
  const onReady = (): void => {
    if (hasStarted) log?.info('The embedded database has recovered.');
    hasStarted = true;
    loggedCause = '';
    onStarted();
  };
  while (!stopping.aborted) {
    const cause = await runThread(settings, stopping, onReady, log);
    if (!hasStarted) throw new Error(cause);
    if (stopping.aborted) return;
    if (cause !== loggedCause) log?.error(`The embedded database stopped, and is being started again: ${cause}`);
    loggedCause = cause;
    await sleep(RESTART_PAUSE_MS, undefined, { signal: stopping }).catch(() => {});
  }
}

/** Runs PGlite on a thread of its own, behind a Unix socket in a private folder. */
export async function startEmbeddedDatabase(
  dataFolder: string,
  log?: Log,
): Promise<{ address: DatabaseAddress; stop(): Promise<void> }> {
  const unlock = await lockFolder(dataFolder);
  const socketFolder = await mkdtemp(join(tmpdir(), 'fleetflame.db.'));
  const release = async (): Promise<void> => {
    await rm(socketFolder, { recursive: true, force: true });
    await unlock();
  };
  const settings: EmbeddedSettings = { clusterFolder: clusterIn(dataFolder), socketPath: join(socketFolder, 'socket') };
  const stopping = new AbortController();
  let supervised = Promise.resolve();
  try {
    await new Promise<void>((resolve, reject) => {
      supervised = supervise(settings, stopping.signal, resolve, log).catch(reject);
    });
  } catch (error) {
    await release();
    throw new UserError(`The embedded database in ${dataFolder} did not start: ${messageOf(error)}`);
  }
  return {
    address: { embeddedSocket: settings.socketPath },
    stop: async () => {
      stopping.abort();
      await supervised;
      await release();
    },
  };
}
