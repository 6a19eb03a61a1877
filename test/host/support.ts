import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { type DaemonOptions, startDaemon } from '../../agent/host/daemon.ts';

/** A folder that is removed when the test ends. */
export function testFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'fleetflame-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The address of a server on loopback that hangs up on every caller, until the test ends. */
export async function brokenServer(): Promise<string> {
  const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A daemon in this process, stopped when the test ends, and the messages that it logs. */
export async function testDaemon(server: string, spool: string, options: Partial<DaemonOptions> = {}) {
  const messages: string[] = [];
  const log = pino({}, { write: (line) => void messages.push(JSON.parse(line).msg) });
  const daemon = await startDaemon({ server, spools: [spool], log, ...options });
  onTestFinished(() => daemon.stop());
  return { daemon, messages };
}
