import { expect } from 'vitest';
import { normaliseFunctionName } from '../../profile/normalise.ts';
import { ProbedRun } from '../probes/probed-run.ts';
import type { Jdk } from '../support/jvm.ts';
import { readWindow, type Stack } from './profiled-run.ts';

const INLINED = 'shop.SumsKt.<inlined> Sums.kt:8';

/** The spinning thread of Names.java, leaf first. Only Kotlin's frames have their places here. */
function spinningStack(oldKotlin: string[]): string[] {
  return [
    'shop.Names.spin',
    'shop.Names$$Lambda$Names$spin.run',
    INLINED,
    'shop.NewKt.call Made.kt:12',
    'shop.Names.callThrough',
    'shop.Names.lambda$N',
    'shop.Names$$Lambda.run',
    ...oldKotlin,
    'shop.Names.callThrough',
    'shop.Names.lambda$N',
    'shop.Names$$Lambda.run',
    'shop.Names.<init>',
    'shop.Names$$Lambda$Names$new.apply',
    'shop.Names.second',
    'shop.Names$$Lambda$Names$second.apply',
    'shop.Names.first',
    'shop.Names$$Lambda$Names$first.run',
    'java.util.concurrent.Executors$RunnableAdapter.call',
    'java.util.concurrent.FutureTask.run',
    'java.util.concurrent.ThreadPoolExecutor.runWorker',
    'java.util.concurrent.ThreadPoolExecutor$Worker.run',
    'java.lang.Thread.run',
  ];
}

/** Leaves out the frames of reflection and threads that differ between JDKs. */
function described(frames: Stack['frames']): string[] {
  return frames
    .filter(({ name }) => !/\.(reflect|lang\.invoke)\.|\.runWith$/.test(name))
    .map(({ name, file, line }) =>
      file.endsWith('.kt') ? `${name} ${file}:${line}` : normaliseFunctionName(name).replace(/lambda\$.*/, 'lambda$$N'),
    );
}

/** Waits for a whole window, begun from now on, that has the function. Returns its frame and those below. */
async function nextFramesFrom(run: ProbedRun, type: string, name: string): Promise<Stack['frames']> {
  const skipped = run.files(type).length + 1;
  const find = () =>
    run
      .files(type)
      .slice(skipped)
      .flatMap((file) => readWindow(file).stacks)
      .find(({ names }) => names.includes(name) && !names.some((each) => each.startsWith('[walk failed')));
  await expect.poll(find, { message: `a ${type} stack with ${name}`, timeout: 20_000 }).toBeDefined();
  const { frames, names } = find();
  return frames.slice(names.indexOf(name));
}

async function end(run: ProbedRun): Promise<void> {
  run.jvm.resume();
  await run.ended();
}

/** Method references, Kotlin's lines, unloaded classes, and frames that are running when their class is probed. */
export async function expectTrueNames(jdk: Jdk): Promise<void> {
  const agent = 'types=cpu+wall,interval=1ms,window=100ms';
  const run = await ProbedRun.start({ jdk, agent, jvmArgs: ['-XX:+UseSerialGC'], command: ['shop.Names', '20'] });
  await run.jvm.printed('spinning');
  const running = () =>
    Promise.all([nextFramesFrom(run, 'cpu', 'shop.Names.spin'), nextFramesFrom(run, 'wall', 'shop.Names.park')]);
  const [spinning, parked] = await running();
  expect(described(spinning)).toEqual(spinningStack([INLINED, 'shop.OldKt.call Made.kt:12']));

  expect(await run.want(['shop.Names.*'])).toMatchObject([{ state: 'active' }]);
  expect(await running()).toEqual([spinning, parked]);
  await end(run);

  // A class may be gone before it is named, and the next one be in its memory.
  const stacks = run.files('cpu').flatMap((file) => readWindow(file).stacks.map(({ names }) => names.join(' ')));
  expect(stacks.filter((names) => /Names\.burn .*Names\.call(Even|Odd)/.test(names))).not.toEqual([]);
  expect(stacks.filter((names) => /Even\.call .*callOdd|Odds\.call .*callEven/.test(names))).toEqual([]);
  expect(stacks.filter((names) => names.includes('[unknown method]'))).toEqual([]);
}

/** By then the JVM has dropped Kotlin's maps, and only newer classes have a copy. */
export async function expectTrueNamesAfterAttach(jdk: Jdk, mode: string): Promise<void> {
  const run = await ProbedRun.start({ jdk, command: ['shop.Names'] }, true);
  await run.jvm.printed('spinning');
  expect(await run.attach(`mode=${mode},types=cpu,window=100ms`)).toBe(0);
  const spinning = await nextFramesFrom(run, 'cpu', 'shop.Names.spin');
  await end(run);
  expect(described(spinning)).toEqual(spinningStack(['shop.OldKt.call Made.kt:0']));
}
