import { execFileSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Outcome } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import { PROTOCOL_VERSION } from '../../proto/ingest-service.ts';
import { temporaryFolder } from '../support/process.ts';
import { distinctStacks, MadeUpRun, windowFile } from './made-up-run.ts';
import { ScriptedIngest } from './scripted-ingest.ts';
import { collectWithServerAway, deliver, lossesAt, PATIENCE_MS, testDaemon } from './support.ts';

const lost = (samples: number) => [`dropped_samples=${samples}`, `dropped_samples_of_type=${samples}`];
const sequences = (ingest: ScriptedIngest) =>
  ingest.windows.flatMap(({ sequence, lossCause }) => (lossCause ? [] : Number(sequence)));

test('a window gets its labels, generated names and pools are merged, and an ended run leaves the spool', async () => {
  const spool = temporaryFolder();
  const run = new MadeUpRun(spool, { labels: { env: 'test' }, otelResourceAttributes: 'service.version=1.2,token=x' });
  const samples = [1, 2].map((n) => ({
    frames: [`a.B$$Lambda$${n}.0x0000000800c0100${n}.run`],
    thread: `io-${n}`,
    count: n,
  }));
  run.addWindow(samples, ['failed_samples=1', ...lost(4)]);
  run.addWindow(samples, ['mode=safepoint', ...lost(9), 'evicted_windows=2']);
  run.end();

  const { ingest, status } = await deliver(spool, { labels: { env: 'prod', host: 'web-1.example' } });
  expect(ingest.windows[0].labels).toEqual({
    ...{ env: 'test', version: '1.2', host: 'web-1.example', pid: `${process.pid}` },
    ...{ instance: `web-1-${process.pid}-${run.id.slice(0, 8)}`, sampling_mode: 'async', java_version: '17.0.15' },
  });
  expect(ingest.windows).toMatchObject([
    { service: 'shop', counts: [3], weights: [], failedSamples: 1, droppedSamples: 4 },
    { labels: { sampling_mode: 'safepoint' }, droppedSamples: 5 },
  ]);
  expect(ingest.statuses.at(-1)).toMatchObject({ stopping: true, spoolBytes: 0n, droppedWindows: 2n });
  expect(status.jvms).toMatchObject([{ state: JvmState.ENDED, samples: 6n, failedSamples: 1n, droppedSamples: 9n }]);
  expect(existsSync(run.folder)).toBe(false);

  new MadeUpRun(spool).addWindow(samples);
  expect((await deliver(spool, { exactThreadNames: true })).ingest.windows[0].counts).toEqual([1, 2]);
});

test('a bad name, label or run.json costs no window, and is reported', async () => {
  const spool = temporaryFolder();
  const badLabels = { '9x': 'a', pid: '1', tier: 'a\nb', good: 'yes' };
  new MadeUpRun(spool, { service: `a\tb${'c'.repeat(300)}`, labels: badLabels }).addWindow(distinctStacks(1));
  const damaged = new MadeUpRun(spool);
  damaged.publish('run.json', '{"service": "sh');
  damaged.addWindow(distinctStacks(1));

  const { ingest, status } = await deliver(spool);
  const [named, unnamed] = ingest.windows.toSorted((a, b) => a.service.localeCompare(b.service));
  expect([named.service, unnamed.service]).toEqual([`a b${'c'.repeat(197)}`, 'unknown-java']);
  expect(named.labels).toMatchObject({ good: 'yes', pid: `${process.pid}` });
  const warnings = status.jvms.flatMap((jvm) => jvm.warnings).join('\n');
  for (const cause of ['service name', '"9x"', 'label pid', 'label tier', 'run.json'])
    expect(warnings).toContain(cause);
});

test('damaged, hostile and rejected files are set aside with a message, and the rest go on', async () => {
  const spool = temporaryFolder();
  const elsewhere = join(temporaryFolder(), 'private.pprof');
  const whole = windowFile(distinctStacks(20), Date.now());
  writeFileSync(elsewhere, whole);
  const run = new MadeUpRun(spool);
  const nextPath = () => join(run.folder, run.nextName());
  run.publish(run.nextName(), whole.subarray(0, 200));
  run.publish(run.nextName(), '');
  symlinkSync(elsewhere, nextPath());
  execFileSync('mkfifo', [nextPath()]);
  mkdirSync(nextPath());
  execFileSync('truncate', ['-s', '10G', nextPath()]);
  run.addWindow(distinctStacks(3));
  run.addWindow(distinctStacks(5));
  const server = new ScriptedIngest();
  server.onWindow = (window, peer) =>
    peer.ack(window, window.sequence === 6n && !window.lossCause ? Outcome.REJECTED : Outcome.STORED, 'no');

  const { ingest, messages, status } = await deliver(spool, {}, server);
  expect(sequences(ingest)).toEqual([6, 7]);
  expect(lossesAt(ingest)).toMatchObject([
    { cause: 'unreadable', samples: 0 },
    { cause: 'rejected', samples: 3 },
  ]);
  expect(status).toMatchObject({ setAsideWindows: 7n, setAsideSamples: 3n, spoolWindows: 0 });
  expect(messages.filter((message) => message.includes('is set aside'))).toEqual(
    [
      'cut off',
      'empty',
      'not a plain',
      'not a plain',
      'not a plain',
      'larger than',
      'rejected window 6 of shop: no',
    ].map((cause) => expect.stringContaining(cause)),
  );
  expect(readdirSync(join(spool, 'daemon/set-aside'))).toHaveLength(3);
  expect(readFileSync(elsewhere)).toEqual(whole);
});

test('no more than 100 set-aside files are kept, and all are counted', async () => {
  const spool = temporaryFolder();
  const run = new MadeUpRun(spool);
  for (let i = 0; i < 110; i++) run.publish(run.nextName(), 'junk');
  expect((await deliver(spool)).status.setAsideWindows).toBe(110n);
  expect(readdirSync(join(spool, 'daemon/set-aside'))).toHaveLength(100);
});

test('a run folder that is a link, or is swapped for one, leads nowhere', async () => {
  const spool = temporaryFolder();
  const victim = new MadeUpRun(temporaryFolder(), { service: 'victim' });
  victim.addWindow(distinctStacks(1));
  const run = new MadeUpRun(spool);
  symlinkSync(victim.folder, join(spool, 'v1', victim.id));
  const ingest = await new ScriptedIngest().start();
  const { daemon } = await testDaemon(ingest.address, spool);
  await daemon.flush(PATIENCE_MS);

  run.addWindow(distinctStacks(2));
  run.end();
  renameSync(run.folder, join(spool, 'moved'));
  symlinkSync(victim.folder, run.folder);
  await daemon.flush(PATIENCE_MS);
  expect(ingest.windows).toMatchObject([{ service: 'shop', counts: [1, 1] }]);
  expect(readdirSync(victim.folder)).toHaveLength(2);
});

test('a start without --spool-limit keeps the backlog that a larger one allowed', async () => {
  const spool = temporaryFolder();
  new MadeUpRun(spool).addWindow(distinctStacks(1));
  await collectWithServerAway(spool, { spoolLimitBytes: 4 * 2 ** 30 });
  const windows = join(spool, 'daemon/windows');
  // Sparse, so it takes no disk.
  truncateSync(join(windows, readdirSync(windows)[0]), 2 * 2 ** 30);
  expect((await collectWithServerAway(spool)).status.spoolWindows).toBe(1);
  expect((await collectWithServerAway(spool, { spoolLimitBytes: 2 ** 30 })).status.spoolWindows).toBe(0);
});

test("in the daemon's own spool, a window that is too old is dropped and a damaged one is set aside", async () => {
  const spool = temporaryFolder();
  const run = new MadeUpRun(spool);
  for (const size of [1, 2, 4]) run.addWindow(distinctStacks(size));
  await collectWithServerAway(spool);
  const windows = join(spool, 'daemon/windows');
  const [first, second] = readdirSync(windows).sort();
  const longAgo = String(Date.now() - 15 * 86_400_000).padStart(15, '0');
  renameSync(join(windows, first), join(windows, longAgo + first.slice(15)));
  truncateSync(join(windows, second), 100);

  const { ingest, status } = await deliver(spool, { spoolMaxAgeMs: Number.POSITIVE_INFINITY });
  expect(sequences(ingest)).toEqual([2]);
  expect(lossesAt(ingest)).toMatchObject([
    { cause: 'spool_age', samples: 1 },
    { cause: 'damaged', samples: 2, service: 'shop' },
  ]);
  expect(status).toMatchObject({ droppedSamples: 1n, setAsideSamples: 2n });
});

test('a window that is collected twice, as after a kill, is sent and counted once', async () => {
  const [spool, copy] = [temporaryFolder(), temporaryFolder()];
  const run = new MadeUpRun(spool);
  run.addWindow(distinctStacks(3), lost(2));
  cpSync(run.folder, copy, { recursive: true });
  await collectWithServerAway(spool);
  cpSync(copy, run.folder, { recursive: true });
  const { ingest, status } = await deliver(spool);
  expect(ingest.windows).toMatchObject([{ droppedSamples: 2 }]);
  expect(status.jvms).toMatchObject([{ samples: 3n, droppedSamples: 2n }]);
});

test('a second daemon on a spool is refused, and one with its own state shares the windows', async () => {
  const spool = temporaryFolder();
  const ingest = await new ScriptedIngest().start();
  const { daemon } = await testDaemon(ingest.address, spool);
  await expect(testDaemon(ingest.address, spool)).rejects.toThrow(/Another daemon is using .*daemon/);

  const { daemon: other } = await testDaemon(ingest.address, spool, { state: temporaryFolder() });
  const run = new MadeUpRun(spool);
  for (let i = 0; i < 40; i++) run.addWindow(distinctStacks(1));
  run.end();
  await Promise.all([daemon.flush(PATIENCE_MS), other.flush(PATIENCE_MS)]);
  expect(new Set(sequences(ingest)).size).toBe(40);
  for (const status of [daemon.status(), other.status()]) {
    expect(status.setAsideWindows).toBe(0n);
    expect(status.jvms.map(({ state }) => state)).not.toContain(JvmState.ENDED_ABRUPTLY);
  }
});

test("the agent's window stays until the server has it or the daemon's copy is on the disk", async () => {
  const spool = temporaryFolder();
  const run = new MadeUpRun(spool);
  const originals = () => readdirSync(run.folder).filter((name) => name.endsWith('.pprof')).length;
  const synced: [path: string, originals: number][] = [];
  const file = await open(spool);
  const spy = vi.spyOn(Object.getPrototypeOf(file), 'sync').mockImplementation(async function () {
    synced.push([readlinkSync(`/proc/self/fd/${this.fd}`), originals()]);
  });
  await file.close();
  onTestFinished(() => spy.mockRestore());

  run.addWindow(distinctStacks(1));
  await collectWithServerAway(spool);
  expect(synced.sort()).toEqual([
    [join(spool, 'daemon/windows'), 1],
    [expect.stringMatching(/\.window$/), 1],
  ]);
  expect(originals()).toBe(0);

  run.addWindow(distinctStacks(1));
  spy.mockRejectedValue(new Error('the disk failed'));
  await collectWithServerAway(spool);
  expect(originals()).toBe(1);

  // Syncing still fails, so only delivery can have freed the original.
  expect(sequences((await deliver(spool)).ingest)).toEqual([0, 1]);
  expect(originals()).toBe(0);
});

test('a copy that a power cut emptied is made again from the original', async () => {
  const [spool, backup] = [temporaryFolder(), temporaryFolder()];
  const run = new MadeUpRun(spool);
  run.addWindow(distinctStacks(3));
  cpSync(run.folder, backup, { recursive: true });
  await collectWithServerAway(spool);
  cpSync(backup, run.folder, { recursive: true });
  const windows = join(spool, 'daemon/windows');
  truncateSync(join(windows, readdirSync(windows)[0]), 0);
  await collectWithServerAway(spool);
  const { ingest, status } = await deliver(spool);
  expect(ingest.windows).toMatchObject([{ counts: [1, 1, 1] }]);
  expect(status).toMatchObject({ setAsideWindows: 0n, spoolBytes: 0n });
});

test('a server with an older protocol gets no window, and the daemon says why', async () => {
  const spool = temporaryFolder();
  new MadeUpRun(spool).addWindow(distinctStacks(1));
  const ingest = await new ScriptedIngest().start();
  ingest.protocolVersion = PROTOCOL_VERSION - 1;
  const { daemon } = await testDaemon(ingest.address, spool);
  await expect.poll(() => daemon.trouble).toMatch(/older than this daemon's. Upgrade the server/);
  expect([ingest.windows, daemon.status().spoolWindows]).toEqual([[], 1]);
});
