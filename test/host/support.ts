import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { type DaemonOptions, startDaemon } from '../../agent/host/daemon.ts';
import { findCompiler } from '../../scripts/native-toolchain.ts';
import { execute, type Jvm, type JvmOptions, startJvm } from '../support/jvm.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';
import { ScriptedIngest } from './scripted-ingest.ts';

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
  const daemon = await startDaemon({ server, spools: [spool], log, scanIntervalMs: 250, ...options });
  onTestFinished(() => daemon.stop());
  return { daemon, messages };
}

export const PATIENCE_MS = 60_000;

/** Runs a daemon until it has delivered all that is in a spool. */
export async function deliver(spool: string, options = {}, ingest = new ScriptedIngest()) {
  const { daemon, messages } = await testDaemon((await ingest.start()).address, spool, options);
  await daemon.flush(PATIENCE_MS);
  await daemon.stop();
  return { ingest, messages, status: daemon.status() };
}

export async function collectWithServerAway(spool: string, options = {}) {
  const { daemon, messages } = await testDaemon(await brokenServer(), spool, options);
  await daemon.flush(0);
  await daemon.stop();
  return { messages, status: daemon.status() };
}

/** The records of loss that a server would hold: one that is sent again replaces the earlier. */
export function lossesAt(...servers: ScriptedIngest[]) {
  const records = servers.flatMap(({ windows }) => windows).filter(({ lossCause }) => lossCause);
  const byIdentity = new Map(records.map((one) => [[one.runId, one.type, one.lossCause, one.sequence].join(), one]));
  return Array.from(
    byIdentity.values(),
    ({ service, labels, type, lossCause, droppedSamples, startUnixMs, durationMs }) => {
      const fromMs = Number(startUnixMs);
      return { service, labels, type, cause: lossCause, samples: droppedSamples, fromMs, toMs: fromMs + durationMs };
    },
  );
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

/** A JVM of that service with no agent, which waits and then plays the scenes. */
export async function waitingJvm(service: string, { command = [], env, ...options }: Partial<JvmOptions> = {}) {
  const jvm = await testJvm({
    command: ['Scenes', 'await', ...command],
    env: { OTEL_SERVICE_NAME: service, ...env },
    cwd: temporaryFolder(),
    ...options,
  });
  await jvm.printed('waiting');
  return jvm;
}

export function hasAgent({ pid }: Jvm): boolean {
  return readFileSync(`/proc/${pid}/maps`, 'utf8').includes('libfleetflame');
}

const FATAL_DLOPEN = `
#include <dlfcn.h>
#include <string.h>
extern "C" void* dlopen(const char* path, int flags) {
  if (path && strstr(path, "libfleetflame")) *static_cast<volatile int*>(nullptr) = 1;
  return reinterpret_cast<void* (*)(const char*, int)>(dlsym(RTLD_NEXT, "dlopen"))(path, flags);
}`;

/** Options for a JVM that crashes when it loads the agent. */
export async function fragileOptions(): Promise<Partial<JvmOptions>> {
  const library = join(temporaryFolder(), 'fatal.so');
  writeFileSync(`${library}.cpp`, FATAL_DLOPEN);
  await execute(findCompiler(), ['-shared', '-fPIC', '-o', library, `${library}.cpp`, '-ldl']);
  return { env: { LD_PRELOAD: library }, jvmArgs: ['-XX:-CreateCoredumpOnCrash', '-Dpassword=hunter2'] };
}

/** What `fleetflame ps` says of the JVMs of one service. */
export async function listJvms(service: string, ...args: string[]) {
  const { stdout } = await fleetflame(['ps', '--json', ...args]);
  const listings: { pid: number; service: string; profiled: boolean; reason: string }[] = JSON.parse(stdout);
  return listings.filter((listing) => listing.service === service);
}
