import { cpSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sum } from '../../profile/model.ts';
import { Outcome } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import { temporaryFolder } from '../support/process.ts';
import { distinctStacks, MadeUpRun, windowFile } from './made-up-run.ts';
import { ScriptedIngest } from './scripted-ingest.ts';
import { collectWithServerAway, deliver, lossesAt, testDaemon } from './support.ts';

const START_MS = Math.floor(Date.now() / 1000) * 1000 - 3_600_000;
const second = (count: number) => START_MS + count * 1000;
const during = (from: number, to: number) => ({ fromMs: second(from), toMs: second(to) });
const windowsAt = ({ windows }: ScriptedIngest) => windows.filter(({ lossCause }) => !lossCause);
const DEAD = { processStartTicks: 1 };

/** A run that began an hour ago. Its window N is of second N, unless it is told another. */
function pastRun(info = {}) {
  const spool = temporaryFolder();
  const run = new MadeUpRun(spool, { jvmStartMs: START_MS, ...info });
  utimesSync(join(run.folder, 'run.json'), START_MS / 1000, START_MS / 1000);
  const write = (sequence: number, { type = 'cpu', samples = 1, dropped = 0, at = sequence, more = [] } = {}) => {
    const comments = [...more, `dropped_samples=${dropped}`, `dropped_samples_of_type=${dropped}`];
    run.publish(`${sequence}.${type}.pprof`, windowFile(distinctStacks(samples, `w${at}`), second(at), comments));
  };
  return { spool, run, write };
}

function editJson(path: string, edit: (state) => void): void {
  const file = JSON.parse(readFileSync(path, 'utf8'));
  edit(file.state);
  writeFileSync(path, JSON.stringify(file));
}

test('a full spool drops the oldest windows, which become one record at their own time, sent once', async () => {
  const { spool, write } = pastRun({ labels: { env: 'prod' } });
  for (let i = 0; i < 30; i++) write(i, { samples: 100, dropped: 7 });
  const away = await collectWithServerAway(spool, { spoolLimitBytes: 20_000 });
  const dropped = Number(away.status.droppedWindows);
  expect(dropped).toBeGreaterThan(10);
  expect(away.status.spoolBytes).toBeLessThanOrEqual(20_000);
  expect(away.messages.join()).toMatch(/Dropped the oldest \d+ windows, with \d+00 samples: the spool is full/);

  const { ingest, status } = await deliver(spool);
  const samples = dropped * 100 + 7;
  const { labels } = windowsAt(ingest)[0];
  expect(lossesAt(ingest)).toEqual([
    { service: 'shop', labels, type: 'cpu', cause: 'spool_full', samples, ...during(0, dropped) },
  ]);
  expect(windowsAt(ingest).map(({ droppedSamples }) => droppedSamples)).toEqual(Array(30 - dropped).fill(0));
  expect(status).toMatchObject({ droppedSamples: BigInt(dropped * 100), jvms: [{ droppedSamples: BigInt(samples) }] });
  expect((await deliver(spool)).ingest.windows).toEqual([]);
});

test('a record that grows after it was sent, or is sent again after a kill, replaces itself', async () => {
  const { spool, write } = pastRun();
  write(0, { samples: 2 });
  await collectWithServerAway(spool, { spoolLimitBytes: 1 });
  const slow = await new ScriptedIngest().start();
  slow.onWindow = (window, peer) => peer.ack(window, Outcome.RETRY, 'busy', 60_000);
  const { daemon } = await testDaemon(slow.address, spool);
  await expect.poll(() => lossesAt(slow)).toMatchObject([{ samples: 2 }]);
  await daemon.stop();
  write(1, { samples: 3 });
  await collectWithServerAway(spool, { spoolLimitBytes: 1 });
  const { ingest } = await deliver(spool);
  expect(lossesAt(slow, ingest)).toMatchObject([{ samples: 5, ...during(0, 2) }]);
});

test('a window whose answer never came is not dropped, since the server may have it', async () => {
  const { spool, write } = pastRun();
  write(0);
  const ingest = await new ScriptedIngest().start();
  ingest.onWindow = (window, peer) => peer.ack(window, Outcome.RETRY, 'busy', 60_000);
  const { daemon } = await testDaemon(ingest.address, spool, { spoolLimitBytes: 20_000 });
  await expect.poll(() => daemon.trouble).toMatch(/busy/);
  for (let i = 1; i < 30; i++) write(i, { samples: 100 });
  await expect.poll(() => daemon.status().droppedWindows).toBeGreaterThan(0n);
  await daemon.stop();
  const later = (await deliver(spool)).ingest;
  expect([windowsAt(later)[0].sequence, lossesAt(later)[0].fromMs]).toEqual([0n, second(1)]);
});

test('windows that are too old for the server become a record', async () => {
  const { spool, write } = pastRun();
  for (const [sequence, samples] of [2, 3, 1].entries()) write(sequence, { samples });
  const server = new ScriptedIngest();
  server.onWindow = ({ ticket, sequence, lossCause }, peer) => {
    const isExpired = sequence < 2 && !lossCause;
    peer.send({ case: 'ack', value: { ticket, outcome: isExpired ? Outcome.REJECTED : Outcome.STORED, isExpired } });
  };
  const { status } = await deliver(spool, {}, server);
  expect(status).toMatchObject({ droppedWindows: 2n, droppedSamples: 5n, setAsideWindows: 0n, spoolWindows: 0 });
  expect(lossesAt(server)).toMatchObject([{ cause: 'expired', samples: 5, ...during(0, 2) }]);
});

test("windows that the agent deleted count at their own time, and other drops in their window's", async () => {
  const { spool, write } = pastRun();
  write(0);
  write(1, { dropped: 2 });
  write(0, { type: 'lock', at: 1 });
  // Each of these made room for itself by deleting an older one.
  for (const sequence of [10, 11, 12]) write(sequence, { dropped: 2 + 100 * (sequence - 4) });
  write(3, { type: 'lock', at: 11, dropped: 9 });
  const { ingest } = await deliver(spool);
  const losses = lossesAt(ingest);
  for (const [type, samples] of Object.entries({ cpu: 800, lock: 9 })) {
    const ofType = losses.filter((loss) => loss.type === type);
    expect(sum(ofType.map((loss) => loss.samples))).toBe(samples);
    for (const loss of ofType)
      expect(loss).toMatchObject({ cause: 'agent_spool', ...during(2, type === 'cpu' ? 10 : 11) });
  }
  expect(windowsAt(ingest).filter((one) => one.droppedSamples)).toMatchObject([{ sequence: 1n, droppedSamples: 2 }]);

  write(13, { at: 7200, dropped: 802 });
  write(14, { at: 7201, dropped: 805 });
  expect((await deliver(spool)).ingest.windows).toMatchObject([{ droppedSamples: 0 }, { droppedSamples: 3 }]);
});

test("a kill between the ledger's save and that of the runs counts no drop twice", async () => {
  const { spool, run, write } = pastRun();
  const backup = temporaryFolder();
  write(5, { dropped: 40 });
  run.publish('end.json', JSON.stringify({ endMs: second(6), droppedSamples: 50 }));
  cpSync(run.folder, backup, { recursive: true });
  await collectWithServerAway(spool);
  cpSync(backup, run.folder, { recursive: true });
  rmSync(join(spool, 'daemon/runs.json'));
  expect(lossesAt((await deliver(spool)).ingest)).toMatchObject([{ samples: 50, ...during(0, 5) }]);
});

test('a window that the agent deletes after it was copied is no loss', async () => {
  const { spool, run, write } = pastRun();
  const ingest = await new ScriptedIngest().start();
  ingest.onWindow = (window, peer) => {
    if (window.sequence === 0n) {
      rmSync(join(run.folder, '0.cpu.pprof'));
      write(1, { dropped: 4 });
    }
    peer.ack(window);
  };
  write(0, { samples: 4 });
  await testDaemon(ingest.address, spool);
  await expect.poll(() => ingest.windows).toMatchObject([{ droppedSamples: 0 }, { droppedSamples: 0 }]);
});

test.each([
  [['cpu', 'lock'], { droppedSamples: 12, droppedByType: { cpu: 5, lock: 7 } }, { cpu: 5, lock: 7 }],
  [['wall'], { droppedSamples: 12 }, { wall: 12 }],
  [[], { droppedSamples: 12 }, { cpu: 12 }],
  [['cpu', 'lock'], { droppedSamples: 12 }, { cpu: 0, lock: 0 }],
])('after windows of %j, an end.json with %j gives records of %j', async (types, end, expected) => {
  const { spool, run, write } = pastRun();
  for (const type of types) write(0, { type });
  run.publish('end.json', JSON.stringify({ endMs: second(9), ...end }));
  const losses = lossesAt((await deliver(spool)).ingest);
  expect(Object.fromEntries(losses.map(({ type, samples }) => [type, samples]))).toEqual(expected);
  for (const loss of losses) expect(loss).toMatchObject(during(types.length > 0 ? 1 : 0, 9));
});

test("a killed JVM's unfinished window is recorded for the types that it was sampling", async () => {
  const { spool, write } = pastRun(DEAD);
  write(0, { type: 'wall' });
  write(0, { at: 50 });
  write(0, { type: 'alloc', at: 50 });
  const losses = lossesAt((await deliver(spool)).ingest);
  expect(losses.map(({ type }) => type).sort()).toEqual(['alloc', 'cpu']);
  for (const loss of losses) expect(loss).toMatchObject({ cause: 'killed', samples: 0, ...during(51, 52) });
});

test('a spool that went away, and a run that an agent evicted, are recorded from their last window on', async () => {
  const { spool, run, write } = pastRun();
  write(0);
  await deliver(spool);
  editJson(join(spool, 'daemon/runs.json'), ({ runs }) => Object.assign(runs[run.id].process, { startTicks: 1 }));
  rmSync(run.folder, { recursive: true });
  const evicted = new MadeUpRun(spool, { service: 'job', jvmStartMs: second(20) });
  evicted.publish('evicted.json', JSON.stringify({ endMs: second(30), types: 'lock' }));
  evicted.end();
  expect(lossesAt((await deliver(spool)).ingest)).toMatchObject([
    { service: 'shop', cause: 'spool_gone', fromMs: second(1), labels: { java_version: '17.0.15' } },
    { service: 'job', cause: 'evicted', type: 'lock', ...during(20, 30) },
  ]);
});

test('threads with no timer are recorded for as long as there were any, and reported with the likely cause', async () => {
  const { spool, run, write } = pastRun();
  for (const [sequence, threads] of [0, 12, 3, 0].entries()) write(sequence, { more: [`untimed_threads=${threads}`] });
  run.end();
  const { ingest, status, messages } = await deliver(spool);
  expect(lossesAt(ingest)).toMatchObject([{ cause: 'untimed_threads', samples: 0, ...during(1, 3) }]);
  const warning = expect.stringMatching(/Up to 12 of its threads had no CPU timer.*ulimit -i/);
  expect(status.jvms).toMatchObject([{ state: JvmState.ENDED, warnings: [warning] }]);
  expect(messages).toContainEqual(warning);
});

test('a sidecar that runs out of time says which windows of its ended JVM are left', async () => {
  const { spool, run, write } = pastRun();
  for (let i = 0; i < 5; i++) write(i);
  run.end();
  const ingest = await new ScriptedIngest().start();
  ingest.maxWindowsInFlight = 1;
  let answerFirst = () => {};
  ingest.onWindow = (window, peer) => {
    if (window.lossCause) peer.ack(window);
    else answerFirst = () => peer.ack(window);
  };
  const { daemon } = await testDaemon(ingest.address, spool);
  await expect.poll(() => [ingest.windows.length, daemon.status().jvms[0]?.state]).toEqual([1, JvmState.ENDED]);
  const finished = daemon.finish(1);
  // That record, and the exit's.
  await expect.poll(() => daemon.outbox.ledger.deliverableCount).toBe(2);
  answerFirst();
  await finished;
  await daemon.stop();
  expect(lossesAt(ingest)).toMatchObject([{ cause: 'undelivered', samples: 0, ...during(1, 5) }]);
  expect((await deliver(spool)).ingest.windows).toHaveLength(4);
});

test('the losses in the state of release 0.1.0 are all delivered, once', async () => {
  const { spool, run, write } = pastRun();
  write(0, { at: 10, dropped: 1 });
  await collectWithServerAway(spool);
  const [fileName] = readdirSync(join(spool, 'daemon/windows'));
  const state = {
    losses: { [run.id]: { samples: 15, unreported: 5, unreportedOfOthers: { lock: 6 } } },
    carried: { [fileName]: 4 },
  };
  writeFileSync(join(spool, 'daemon/ledger.json'), JSON.stringify({ version: 1, state }));
  editJson(join(spool, 'daemon/runs.json'), ({ runs }) => {
    for (const field of ['labels', 'agentStartMs', 'lastEndsMs', 'gaps']) delete runs[run.id][field];
  });
  await collectWithServerAway(spool);
  write(2, { at: 12, dropped: 3 });
  const { ingest } = await deliver(spool);
  expect(windowsAt(ingest).map(({ droppedSamples }) => droppedSamples)).toEqual([5, 0]);
  expect(lossesAt(ingest)).toMatchObject([
    { type: 'cpu', cause: 'unreported', samples: 5, ...during(0, 10) },
    { type: 'lock', cause: 'unreported', samples: 6, ...during(0, 10) },
    { type: 'cpu', cause: 'agent_spool', samples: 2, ...during(11, 12) },
  ]);
});
