import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bootId, holdsSocket, isJavaLauncher, namespaceOf, readStat } from '../../agent/host/discovery/proc.ts';
import { locateProcess } from '../../agent/host/spool/liveness.ts';
import { JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import { Process, temporaryFolder } from '../support/process.ts';
import { distinctStacks, MadeUpRun } from './made-up-run.ts';
import { ScriptedIngest } from './scripted-ingest.ts';
import { testDaemon } from './support.ts';

test("an attach socket counts only for the process that holds it, and node is not taken for java's launcher", async () => {
  const other = new Process('sleep', ['60']);
  const socket = createServer().listen(join(temporaryFolder(), '.java_pid1'));
  await once(socket, 'listening');
  expect([process.pid, other.child.pid].map((pid) => holdsSocket(pid, '/.java_pid1'))).toEqual([true, false]);
  expect(isJavaLauncher(process.pid)).toBe(false);
  socket.close();
});

test("a spool is not believed about another user's process", () => {
  const info = { pid: process.pid, bootId: bootId(), pidNamespace: namespaceOf('self', 'pid'), windowNanos: 1e9 };
  expect([0, 1].map((offset) => locateProcess(info, process.geteuid() + offset).pid)).toEqual([process.pid, 0]);
});

test('a JVM whose spool vanishes with it is reported as ended abruptly', async () => {
  const spool = temporaryFolder();
  const jvm = new Process('sleep', ['60']);
  const { pid } = jvm.child;
  const run = new MadeUpRun(spool, { pid, processStartTicks: readStat(pid).startTicks });
  run.addWindow(distinctStacks(1));
  const { daemon } = await testDaemon((await new ScriptedIngest().start()).address, spool);
  await daemon.flush(60_000);
  rmSync(run.folder, { recursive: true });
  await jvm.stop();
  await expect.poll(() => daemon.status().jvms.map(({ state }) => state)).toEqual([JvmState.ENDED_ABRUPTLY]);
});
