import { once } from 'node:events';
import { existsSync, fsyncSync, readFileSync } from 'node:fs';
import { open, readdir, rename, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import { messageOf } from '../../profile/errors.ts';
import { codeOf } from '../database.ts';
import type { EmbeddedReport, EmbeddedSettings } from './embedded.ts';
import { Upkeep } from './embedded-upkeep.ts';
import { SharedSession } from './shared-session.ts';

const POSTGRES_MAJOR = '19';
const SETTINGS = {
  fsync: 'on',
  // Emscripten's fdatasync does nothing, and its posix_fallocate reserves no space.
  wal_sync_method: 'fsync',
  file_extend_method: 'write_zeros',
  // Nothing replicates it, and so rewriting a table needs no room in the WAL.
  wal_level: 'minimal',
  max_wal_senders: '0',
  // These only bound how many used segments are kept for reuse. Upkeep decides when to checkpoint.
  min_wal_size: '32MB',
  max_wal_size: '32MB',
  log_min_messages: 'fatal',
  log_line_prefix: '',
};

const { clusterFolder, socketPath }: EmbeddedSettings = workerData;

function report(message: EmbeddedReport): void {
  parentPort?.postMessage(message);
}

/** Ends the thread at once. PGlite would swallow the failure, and call the dead Postgres in an endless loop. */
function crash(cause: string): never {
  report({ kind: 'crashed', cause });
  process.exit(1);
}

/** Some file systems cannot sync a folder. Postgres accepts that too. */
function isUnsupported(error: unknown): boolean {
  return codeOf(error) === 'EINVAL';
}

/** PGlite's own file system takes each fsync for done without passing it on. */
class DurableFs extends NodeFS {
  override async init(...args: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const { emscriptenOpts } = await super.init(...args);
    const fsync = ({ nfd }: { nfd: number }): number => {
      try {
        fsyncSync(nfd);
      } catch (error) {
        // The kernel may have dropped the pages that it failed to write, so only recovery from the WAL is safe.
        if (!isUnsupported(error)) crash(messageOf(error));
      }
      return 0;
    };
    emscriptenOpts.preRun?.push(({ NODEFS }) => Object.assign(Reflect.get(NODEFS, 'stream_ops'), { fsync }));
    return { emscriptenOpts: { ...emscriptenOpts, onAbort: () => crash('Postgres aborted') } };
  }
}

async function syncPath(path: string): Promise<void> {
  const file = await open(path);
  try {
    await file.sync();
  } catch (error) {
    if (!isUnsupported(error)) throw error;
  } finally {
    await file.close();
  }
}

/** It is made aside and renamed, so that neither a kill nor a power cut leaves half a cluster. */
async function makeCluster(): Promise<void> {
  const draft = `${clusterFolder}.new`;
  await rm(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  const paths = [draft, ...(await readdir(draft, { recursive: true })).map((name) => join(draft, name))];
  while (paths.length > 0) await Promise.all(paths.splice(0, 64).map(syncPath));
  await rename(draft, clusterFolder);
  await syncPath(dirname(clusterFolder));
}

function onStderr(line: string): boolean {
  const cause = /^(?:PANIC|FATAL): +(.*)/.exec(line)?.[1];
  return cause ? crash(cause) : true;
}

if (!existsSync(clusterFolder)) await makeCluster();
const major = readFileSync(join(clusterFolder, 'PG_VERSION'), 'utf8').trim();
if (major !== POSTGRES_MAJOR) {
  throw new Error(
    `its files are of Postgres ${major}, and this release embeds ${POSTGRES_MAJOR}. Use the release that wrote them, or another --data folder.`,
  );
}

const flags = Object.entries(SETTINGS).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
const startParams = [...PGlite.defaultStartParams, ...flags];
const database = await PGlite.create({ fs: new DurableFs(clusterFolder), startParams, onStderr });
const upkeep = new Upkeep(database, clusterFolder, (level, message) => report({ kind: 'log', level, message }));
const session = new SharedSession(database, () => upkeep.checkDisk());
const upkept = upkeep.run(session);
await rm(socketPath, { force: true });
const server = createServer((socket) => void session.serve(socket)).listen(socketPath);
await once(server, 'listening');

report({ kind: 'ready' });
parentPort?.once('message', async () => {
  server.close();
  upkeep.stop();
  session.disconnectAll();
  await upkept;
  await session.inTurn(() => database.close());
  process.exit(0);
});
