import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { builtJarPath } from '../../agent/host/jars.ts';
import { SAMPLER_LIST, SAMPLERS } from '../../profile/profile-types.ts';
import { asyncProfilerArg } from '../support/jdks.ts';
import { type Jdk, type Jvm, startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { attach } from './attach.ts';
import { ALL_TYPES, readApplied, writeControl } from './control.ts';
import { type Collector, collectorArgs, flightRecorderArgs } from './peers.ts';
import { type Run, readRun, runFolders, startProfiled, windowsOf } from './profiled-run.ts';

/** With windows this short, the agent looks at its control file as often. */
const LOOK_MS = 200;
const FAST_SAMPLING = [
  `types=${SAMPLER_LIST},interval=1ms,wall-interval=1ms,alloc-interval=16k,lock-interval=1us`,
  `live-interval=16k,live_native-interval=4k,window=${LOOK_MS}ms`,
].join();
const classPath = [builtJarPath('api')];
/** Past its planned end by this much, a JVM has hung. */
const HANG_MS = 120_000;

const PROBED = ['Stress$Changing.*', 'Stress$Disposable.applyAsInt', 'Stress.overflow', 'Stress.nativeCalls'];

/** Each type is on or off by chance, and some have their shortest or their usual interval. */
function randomSettings(): string[] {
  const byChance = (): boolean => Math.random() < 0.5;
  return [
    `types=${SAMPLERS.map(({ name }) => (byChance() ? '+' : '-') + name).join('')}`,
    ...SAMPLERS.filter(byChance).map(
      ({ interval }) => `${interval.option}=${byChance() ? interval.least : interval.example}`,
    ),
  ];
}

/** Every type is on for half of the time, while probes go in and out. */
function controlLines(step: number): string[] {
  const probes = PROBED.map((pattern) => `probe=${Date.now() + HANG_MS} ${pattern}`);
  const random = randomSettings();
  return [probes, [], ['sampling=off'], probes, random, [...random, ...probes], [], random][step % 8];
}

/** The JVM may end only once its agent has obeyed a last change, so an agent that hangs fails the run too. */
async function steer(spool: string, jvm: Jvm): Promise<void> {
  await jvm.printed('started');
  const [folder] = runFolders(spool);
  for (let step = 0; ; step++) {
    const isLast = jvm.stdout.includes('unloading=');
    writeControl(folder, [`revision=${step}`, ...controlLines(step)]);
    do {
      if ((await Promise.race([jvm.exited, sleep(2 * LOOK_MS)])) !== undefined) return;
    } while (readApplied(folder)?.revision !== `${step}`);
    if (isLast) return jvm.resume();
  }
}

/**
 * Runs Stress.java beside another profiler, under changing control. Throws if the JVM crashes, hangs or
 * computes a wrong result, or if the agent reports a deadlock.
 */
export async function stress(
  jdk: Jdk,
  collector: Collector,
  durationMs: number,
  env?: Record<string, string>,
): Promise<Run> {
  const spool = temporaryFolder();
  const neighbour =
    collector === 'Parallel'
      ? [await asyncProfilerArg(`interval=1ms,collapsed,file=${join(spool, 'peer.txt')}`)]
      : flightRecorderArgs(spool);
  const jvmArgs = [...collectorArgs(collector), ...neighbour, '-DawaitsInput=true'];
  const command = ['Stress', `${durationMs}`];
  const agent = `${FAST_SAMPLING},spool-limit=1g`;
  const jvm = await startProfiled(spool, {
    jdk,
    agent,
    jvmArgs,
    classPath,
    env,
    command,
    timeoutMs: durationMs + HANG_MS,
  });
  await steer(spool, jvm);
  await expectExit(jvm, [0]);
  const run = readRun(spool, jvm);
  const [deadlock] = windowsOf(run, 'deadlock');
  if (deadlock) throw new Error(`A deadlock was reported where there is none: ${JSON.stringify(deadlock.stacks)}`);
  return run;
}

/** A thread that attaches allocates before its Thread object is whole. Some JVMs then keep a pointer to it for ever. */
export async function attachNativeThreads(jdk: Jdk): Promise<Run> {
  const spool = temporaryFolder();
  const command = ['Scenes', 'attachedThreads=500', 'await', 'attachedThreads=500'];
  const jvm = await startProfiled(spool, { jdk, agent: `${ALL_TYPES},alloc-interval=1k,window=${LOOK_MS}ms`, command });
  await jvm.printed('waiting');
  const [folder] = runFolders(spool);
  for (const sampling of ['off', 'on']) {
    writeControl(folder, [`revision=${sampling}`, `sampling=${sampling}`]);
    while (readApplied(folder)?.revision !== sampling) {
      if ((await Promise.race([jvm.exited, sleep(LOOK_MS)])) !== undefined) await expectExit(jvm, []);
    }
  }
  jvm.resume();
  await expectExit(jvm, [0]);
  return readRun(spool, jvm);
}

async function expectExit(jvm: Jvm, allowed: number[]): Promise<void> {
  const status = await jvm.exited;
  if (!allowed.includes(Number(status))) throw new Error(`The JVM ended with ${status}:\n${jvm.stdout}${jvm.stderr}`);
}

/** Ends a stressed JVM after `delayMs`, by System.exit or by SIGTERM. Throws unless it leaves its last window. */
export async function exitAfter(jdk: Jdk, delayMs: number, bySignal: boolean): Promise<void> {
  const spool = temporaryFolder();
  // With no pauses, a busy machine can keep the agent's thread waiting for longer than an exit waits for it.
  const command = ['Stress', `${bySignal ? HANG_MS : delayMs}`, '2'];
  const jvm = await startProfiled(spool, { jdk, agent: FAST_SAMPLING, classPath, command, timeoutMs: HANG_MS });
  await jvm.printed('started');
  if (bySignal) await sleep(delayMs).then(() => jvm.stop('SIGTERM'));
  await expectExit(jvm, [bySignal ? 143 : 0]);
  if (!readRun(spool, jvm).end) throw new Error(`The JVM left no end.json:\n${jvm.stderr}`);
}

/** Attaches to a stressed JVM after `attachMs`, and ends it after `exitMs`, which may be sooner or during the attach. */
export async function attachAfter(jdk: Jdk, attachMs: number, exitMs: number): Promise<boolean> {
  const spool = temporaryFolder();
  const jvm = await startJvm({ jdk, classPath, command: ['Stress', `${exitMs}`], cwd: spool, timeoutMs: HANG_MS });
  await jvm.printed('started');
  await sleep(attachMs);
  const code = await attach(jvm, `spool=${spool},${FAST_SAMPLING}`, jdk.agentPath);
  await expectExit(jvm, [0]);
  return code === 0;
}
