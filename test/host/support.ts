import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { type DaemonOptions, startDaemon } from '../../agent/host/daemon.ts';
import { type Jvm, type JvmOptions, startJvm } from '../support/jvm.ts';
import { fleetflame } from '../support/process.ts';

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

/** A service name that no other test has, so that a rule for it selects no one else's JVM. */
export function uniqueService(): string {
  return `test-${randomUUID()}`;
}

/** A JVM that is killed when the test ends. */
export async function testJvm(options: JvmOptions): Promise<Jvm> {
  const jvm = await startJvm(options);
  onTestFinished(async () => void (await jvm.stop()));
  return jvm;
}

/** What `fleetflame ps` says of the JVMs of one service. */
export async function listJvms(service: string, ...args: string[]) {
  const { stdout } = await fleetflame(['ps', '--json', ...args]);
  const listings: { pid: number; service: string; profiled: boolean; reason: string }[] = JSON.parse(stdout);
  return listings.filter((listing) => listing.service === service);
}
