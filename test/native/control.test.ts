import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { temporaryFolder } from '../support/process.ts';
import { readApplied, writeControl } from './control.ts';
import { nanosIn, nanosOf, readRun, stacksOf, startProfiled, windowsOf } from './profiled-run.ts';

/** A JVM that waits for `resume` before each of its scenes. */
async function steered(agent: string, scenes: string[], spool = temporaryFolder()) {
  const command = ['Scenes', ...scenes.flatMap((scene) => ['await', scene]), 'await'];
  const jvm = await startProfiled(spool, { agent: `window=100ms,${agent}`, command });
  onTestFinished(async () => void (await jvm.stop()));
  await jvm.printed('waiting');
  const { folder } = readRun(spool, jvm);
  let [revision, played] = [0, 1];
  const applied = () => readApplied(folder);
  return {
    jvm,
    folder,
    applied,
    run: () => readRun(spool, jvm),
    async control(...lines: string[]) {
      writeControl(folder, [`revision=${++revision}`, ...lines]);
      await expect.poll(() => applied()?.revision).toBe(`${revision}`);
    },
    async play() {
      jvm.resume();
      await jvm.printed('waiting\n'.repeat(++played));
    },
  };
}

test('types and intervals change in a running JVM, and change back when they expire', async () => {
  const { control, applied, play, run } = await steered('types=cpu', ['burn=200']);
  await control('types=wall+lock', 'wall-interval=5ms', 'interval=fast');
  expect(applied()).toMatchObject({
    types: ['wall', 'lock'],
    wallIntervalNanos: 5e6,
    intervalNanos: 10e6,
    problems: [expect.stringContaining("'interval=fast': give a time")],
  });
  const cpuWindows = run().windows.length;
  await play();
  await expect.poll(() => nanosIn(stacksOf(run(), 'wall'), 'Scenes.burn')).toBeGreaterThan(0);
  expect(run().windows).toHaveLength(cpuWindows);

  await control('types=wall', `expires=${Date.now() + 300}`);
  await expect.poll(applied).toMatchObject({ expired: true, types: ['cpu'], problems: [] });
  await expect.poll(() => run().windows.length).toBeGreaterThan(cpuWindows);
  expect(nanosIn(run().stacks, 'Scenes.burn')).toBe(0);
});

test('a change cuts a window, and the next one still ends when that would have', async () => {
  const { control, run } = await steered('types=cpu,window=3s', []);
  await control('interval=20ms');
  const cut = run().windows.findIndex(({ durationMs }) => durationMs < 3000);
  await expect.poll(() => run().windows.length).toBeGreaterThan(cut + 1);
  const [first, second] = run().windows.slice(cut);
  expect(first.durationMs + second.durationMs).toBeLessThan(3950);
});

test.each(['async', 'safepoint'])('in %s mode, what a JVM does while switched off is never reported', async (mode) => {
  const { jvm, folder, control, applied, play, run } = await steered(`mode=${mode}`, ['native=1000', 'burn=200']);
  await control('sampling=off');
  expect(applied()).toMatchObject({ sampling: false, types: [] });
  expect(readFileSync(`/proc/${jvm.pid}/timers`, 'utf8')).toBe('');
  const files = () => readdirSync(folder).filter((name) => name.endsWith('.pprof'));
  const signOfLife = () => statSync(join(folder, 'applied.json')).mtimeMs;
  const [filesBefore, signBefore, windowsBefore] = [files(), signOfLife(), run().windows.length];
  await play();
  await expect.poll(signOfLife).toBeGreaterThan(signBefore);
  expect(files()).toEqual(filesBefore);

  await control('sampling=on', 'interval=2ms');
  await play();
  await jvm.stop('SIGTERM');
  const later = run()
    .windows.slice(windowsBefore)
    .flatMap((window) => window.stacks);
  expect(nanosIn(later, 'Scenes.burn')).toBeGreaterThan(100e6);
  expect(nanosOf(later)).toBeLessThan(900e6);
});

test('a service listed in "stopped" starts switched off, until a control file says otherwise', async () => {
  const spool = temporaryFolder();
  writeFileSync(join(spool, 'stopped'), 'cart\r\nshop\r\n');
  const other = await steered('service=shopping', [], spool);
  await expect.poll(other.applied).toMatchObject({ sampling: true });

  const { folder, control, applied, play } = await steered('service=shop', ['garbage=1'], spool);
  await play();
  await expect.poll(applied).toMatchObject({ revision: '', sampling: false, types: [] });
  expect(readdirSync(folder).filter((name) => name.endsWith('.pprof'))).toEqual([]);
  await control();
  await expect.poll(() => windowsOf({ folder }, 'cpu').length).toBeGreaterThan(0);
  expect(windowsOf({ folder }, 'cpu')[0].comments['signal.gc_old_collections']).toBe('0');
  rmSync(join(folder, 'control'));
  await expect.poll(applied).toMatchObject({ sampling: false });
});

test('a window of calls lasts only while its probes are in', async () => {
  const { control, play, run } = await steered('types=cpu,window=10m', ['garbage=1', 'burn=50']);
  await play();
  const beforeMs = Date.now();
  await control(`probe=${beforeMs + 600_000} Scenes.burn`);
  const inMs = Date.now();
  await play();
  const outMs = Date.now();
  await control();
  const afterMs = Date.now();
  const windows = windowsOf(run(), 'calls');
  expect(windows.map(({ stacks }) => nanosIn(stacks, 'Scenes.burn'))).toEqual([1]);
  const [{ startMs, durationMs }] = windows;
  const times = [beforeMs, startMs, inMs + 1, outMs + 1, startMs + durationMs, afterMs + 2];
  expect(times).toEqual(times.toSorted((a, b) => a - b));
});

test('probes come from the options and from the control file, and go with sampling', async () => {
  const { control, applied, play, run } = await steered('probe=Scenes.collectGarbage', ['garbage=2', 'burn=50']);
  await play();
  await control(`probe=${Date.now() + 600_000} Scenes.burn`);
  expect(applied().probes).toMatchObject([
    { pattern: 'Scenes.collectGarbage', state: 'active', methods: 1 },
    { pattern: 'Scenes.burn', state: 'active', methods: 1 },
  ]);
  await play();
  await control('sampling=off');
  expect(applied().probes).toEqual([]);
  const calls = stacksOf(run(), 'calls');
  expect([nanosIn(calls, 'Scenes.collectGarbage'), nanosIn(calls, 'Scenes.burn')]).toEqual([2, 1]);
});
