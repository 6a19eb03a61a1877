import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { type DaemonOptions, startDaemon } from '../../agent/host/daemon.ts';
import { packagePath } from '../../runtime/package.ts';
import { Jvm, type JvmOptions, startJvm } from '../support/jvm.ts';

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

/** Starts `fleetflame`, which is killed when the test ends. It has the streams and the end of a `Jvm`. */
export function startCommand(args: string[], env: Record<string, string> = {}, wrapper: string[] = []): Jvm {
  const [program, ...rest] = [...wrapper, process.execPath, packagePath('bin/fleetflame'), ...args];
  const command = new Jvm(spawn(program, rest, { env: { ...process.env, JAVA_TOOL_OPTIONS: undefined, ...env } }));
  onTestFinished(() => {
    command.child.stdin.destroy();
    command.child.kill('SIGKILL');
  });
  return command;
}

export async function finishCommand(args: string[], env: Record<string, string> = {}) {
  const command = startCommand(args, env);
  command.child.stdin.end();
  return { code: await command.exited, stdout: command.stdout, stderr: command.stderr };
}

/** What `fleetflame ps` says of the JVMs of one service. */
export async function listJvms(service: string, ...args: string[]) {
  const { stdout } = await finishCommand(['ps', '--json', ...args]);
  const listings: { pid: number; service: string; profiled: boolean; reason: string }[] = JSON.parse(stdout);
  return listings.filter((listing) => listing.service === service);
}
