import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { bootId } from '../../agent/host/discovery/proc.ts';
import { Folder } from '../../agent/host/folder.ts';
import { readPod } from '../../agent/host/kubernetes/pod.ts';
import { Ledger } from '../../agent/host/outbox/loss-ledger.ts';
import { RunExits } from '../../agent/host/spool/run-exits.ts';
import { expectTrueExitCauses } from '../native/endings.ts';
import { defaultJdk } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { distinctStacks, MadeUpRun } from './made-up-run.ts';
import { collectWithServerAway, deliver, lossesAt } from './support.ts';

test('an exit says whether the JVM ended by itself, was stopped, killed, out of memory, or crashed', async () => {
  await expectTrueExitCauses(defaultJdk());
});

test('a killed JVM keeps its windows, and its exit waits for the server and is sent once', async () => {
  const spool = temporaryFolder();
  const run = new MadeUpRun(spool, { processStartTicks: 1 });
  for (const count of [2, 3]) run.addWindow(distinctStacks(count));
  run.publish('exit.json', '{"cause":"constructor"}');
  await collectWithServerAway(spool);
  const { ingest } = await deliver(spool);
  expect(ingest.windows.flatMap(({ counts }) => counts)).toHaveLength(5);
  expect(lossesAt(ingest)).toMatchObject([{ type: 'cpu', cause: 'killed' }]);
  expect(ingest.exits).toMatchObject([{ service: 'shop', lossCause: 'killed' }]);
  expect((await deliver(spool)).ingest.exits).toEqual([]);
});

const victim = (pid, seconds, priority = 3) =>
  `${priority},812,${seconds * 1e6},-;Memory cgroup out of memory: Killed process ${pid} (java) total-vm:9kB\n`;

test.each([
  ['no kill was counted', 4, undefined, {}, 'killed'],
  ['a kill was counted', 5, undefined, {}, 'probably_oom_killed'],
  ['the log names it', 5, [victim(77, 60)], {}, 'oom_killed'],
  ['the log names others', 5, [victim(78, 60), victim(77, 40), victim(77, 60, 12)], {}, 'killed'],
  ['its process was out of sight', 5, undefined, { pid: 0 }, 'unknown'],
  ['it is of an earlier boot', 5, [victim(77, 60)], { bootId: 'other' }, 'host_restarted'],
])('a silent end where %s', (_, countAfter, log, process, cause) => {
  const counts = [4, countAfter];
  const exits = new RunExits({}, undefined, undefined, { count: () => counts.shift(), log: () => log });
  exits.watchKernel();
  const record = { process: { pid: 77, startTicks: 5000, bootId: bootId(), ...process } };
  expect(exits.causeOfSilentEnd(record, Date.now())).toBe(cause);
});

test("a pod's killed JVM waits a while for Kubernetes to say that it was for memory", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const killedIn = (pod) => ({
    description: { service: pod, startMs: 1 },
    labels: {},
    pod: { labels: { pod } },
    end: { atMs: Date.now(), unreported: { cause: 'killed', seenMs: Date.now() } },
  });
  const oomKilled = new Set();
  const ledger = new Ledger(Folder.open(temporaryFolder()), pino({ enabled: false }));
  const pods = { wasOomKilled: ({ labels }) => oomKilled.has(labels.pod) };
  const exits = new RunExits({ a: killedIn('full'), b: killedIn('evicted') }, ledger, pods);
  expect(exits.report()).toBe(false);
  oomKilled.add('full');
  exits.report();
  vi.advanceTimersByTime(15_000);
  exits.report();
  expect(ledger.state.records.map(({ service, cause }) => [service, cause])).toEqual([
    ['full', 'oom_killed'],
    ['evicted', 'killed'],
  ]);

  const lastState = { terminated: { reason: 'OOMKilled', finishedAt: '2030-01-01T00:00:05Z' } };
  const status = { containerStatuses: [{ name: 'app', state: { running: {} }, lastState }] };
  const { containers } = readPod({ metadata: {}, spec: { containers: [{ name: 'app' }] }, status });
  expect(containers).toMatchObject([{ oomKilledMs: Date.UTC(2030, 0, 1, 0, 0, 5) }]);
});
