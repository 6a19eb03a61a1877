import { setTimeout as sleep } from 'node:timers/promises';
import { writeControl } from '../../test/native/control.ts';
import { withReleasedAgent } from '../../test/native/portable-jdks.ts';
import { nanosOf, readRun, runFolders } from '../../test/native/profiled-run.ts';
import { findJdk } from '../../test/support/jdks.ts';
import { type Jvm, startJvm } from '../../test/support/jvm.ts';
import { freePort, temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { classPathOf, shop } from '../real/programs.ts';
import { printTable, verdict } from '../report.ts';
import { isEventWork, meterEnv, processCpuNanos, readCpu } from './meter.ts';
import { fleetflame } from './peers.ts';
import { keepRunning, LONGEST_RUN_MS } from './programs.ts';

const JDK = 21;
const SHOPPERS = 6;
const TARGETS = { busy: 0.015, idle: 0.003 };
const PACE_MS = 20;
/** The agent reads its control file once a second. */
const SETTLE_SECONDS = 2;

/** Lets shoppers in only while the JVM has used less than one core. */
class Turnstile {
  isOpen = true;
  #hasCpuLeft = true;

  async keepPace(jvm: Jvm): Promise<void> {
    let before = { timeMs: performance.now(), cpuMs: processCpuNanos(jvm) / 1e6 };
    for (let leftMs = 0; jvm.isRunning && this.isOpen; await sleep(PACE_MS)) {
      const now = { timeMs: performance.now(), cpuMs: processCpuNanos(jvm) / 1e6 };
      leftMs += now.timeMs - before.timeMs - (now.cpuMs - before.cpuMs);
      leftMs = Math.max(-500, Math.min(leftMs, 500));
      this.#hasCpuLeft = leftMs >= 0;
      before = now;
    }
  }

  async awaitTurn(jvm: Jvm): Promise<void> {
    while (this.isOpen && !this.#hasCpuLeft) await sleep(PACE_MS / 2);
    if (!this.isOpen) await jvm.exited;
  }
}

interface Phase {
  load: keyof typeof TARGETS;
  /** A change to the default types, or none. */
  types: string;
  startMs: number;
  endMs: number;
  /** These three are in cores. */
  process: number;
  handlers: number;
  thread: number;
}

/** Takes `--seconds`: the length of a busy phase. The whole run takes about five times that. */
export async function run({ quick, seconds = quick ? 10 : 50 }: BenchOptions): Promise<void> {
  const [folder, profiler, port] = [temporaryFolder(), fleetflame(), await freePort()];
  const jdk = await findJdk(JDK);
  const jvm = await startJvm({
    jdk: quick ? jdk : await withReleasedAgent(jdk),
    agent: `spool=${folder}`,
    env: await meterEnv(folder, profiler),
    cwd: folder,
    timeoutMs: LONGEST_RUN_MS,
    classPath: await classPathOf('spring'),
    jvmArgs: ['-Xmx1g'],
    command: ['store.Store', '--server.address=127.0.0.1', `--server.port=${port}`, '--logging.level.root=error'],
  });
  await jvm.printed('stocked');
  const turnstile = new Turnstile();
  void turnstile.keepPace(jvm);
  for (let i = 0; i < SHOPPERS; i++) void shop(`http://127.0.0.1:${port}`, jvm, () => turnstile.awaitTurn(jvm));

  async function measure(load: Phase['load'], types: string, share: number): Promise<Phase> {
    writeControl(runFolders(folder)[0], types ? [`types=${types}`] : []);
    await keepRunning(jvm, SETTLE_SECONDS);
    const startMs = Date.now();
    const before = readCpu(folder, jvm, profiler);
    await keepRunning(jvm, seconds * share);
    const after = readCpu(folder, jvm, profiler);
    const endMs = Date.now();
    const cores = (key: keyof typeof after): number => (after[key] - before[key]) / (endMs - startMs) / 1e6;
    const used = { process: cores('processNanos'), handlers: cores('handlerNanos'), thread: cores('threadNanos') };
    return { load, types, startMs, endMs, ...used };
  }

  // Long enough for the compiler, and to use up the samples that a quiet JVM saves.
  await keepRunning(jvm, seconds * 1.8);
  const phases = [await measure('busy', '', 1), await measure('busy', '+live+exceptions', 1)];
  turnstile.isOpen = false;
  phases.push(await measure('idle', '-wall', 0.4), await measure('idle', '', 0.4));
  await jvm.stop('SIGTERM');

  const { windows } = readRun(folder, jvm);
  const rows = phases.map(({ load, types, startMs, endMs, process, handlers, thread }) => {
    const stacks = windows.flatMap((window) => {
      const middleMs = window.startMs + window.durationMs / 2;
      return middleMs >= startMs && middleMs < endMs ? window.stacks : [];
    });
    const events = (process * nanosOf(stacks, isEventWork)) / (nanosOf(stacks) || 1);
    const total = handlers + thread + events;
    const percents = [handlers, thread, events, total].map((part) => `${(100 * part).toFixed(2)}%`);
    const target = types ? '' : `${(100 * TARGETS[load]).toFixed(1)}%: ${verdict(total <= TARGETS[load])}`;
    return [load, types || 'Defaults', process.toFixed(2), ...percents, target];
  });
  console.log(`What the agent costs a Spring Boot service on JDK ${JDK}, as a share of one core. Handlers and the agent's thread are
timed from outside. Events are the cpu samples that fell in the agent's or JVMTI's code.\n`);
  printTable(['Load', 'Types', "The JVM's cores", 'Handlers', 'Thread', 'Events', 'Total', 'Target'], rows);
}
