import { once } from 'node:events';
import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import { PGlite } from '@electric-sql/pglite';
import type { EmbeddedSettings } from './embedded.ts';
import { SharedSession } from './shared-session.ts';

const POSTGRES_MAJOR = '19';

const { clusterFolder, socketPath }: EmbeddedSettings = workerData;

if (!existsSync(clusterFolder)) {
  // Made aside and renamed, so that a kill cannot leave half a cluster.
  const draft = `${clusterFolder}.new`;
  rmSync(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  renameSync(draft, clusterFolder);
}
const major = readFileSync(join(clusterFolder, 'PG_VERSION'), 'utf8').trim();
if (major !== POSTGRES_MAJOR) {
  throw new Error(
    `its files are of Postgres ${major}, and this release embeds ${POSTGRES_MAJOR}. Use the release that wrote them, or another --data folder.`,
  );
}

const database = await PGlite.create(clusterFolder);
const session = new SharedSession(database);
const server = createServer((socket) => void session.serve(socket)).listen(socketPath);
await once(server, 'listening');

parentPort?.postMessage('ready');
parentPort?.once('message', async () => {
  server.close();
  await session.close();
  parentPort?.postMessage('stopped');
});
