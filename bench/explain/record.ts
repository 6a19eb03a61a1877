// Runs the shop under load, plants incidents in it, and keeps what its agent wrote.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { Agent, get } from 'node:http';
import { type AddressInfo, createServer } from 'node:net';
import { getPriority, setPriority } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { randomExponential, randomLcg } from 'd3-random';
import { builtJarPath } from '../../agent/host/jars.ts';
import { SECOND_MS, type TimeRange } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { CACHE } from '../../scripts/conda.ts';
import { compileFolder, compileWorkloads, execute, folderOnce, startJvm } from '../../test/support/jvm.ts';
import { progress } from '../measures.ts';
import { HELD_OUT, type Incident, SLOW_DEPENDENCY, TUNING } from './incidents.ts';

const REQUESTS_A_SECOND = { '/cart': 16, '/search': 8, '/order': 8 };
/** Of the JVMs and their rival. The database stands for another machine, which their work must not slow. */
const NICE = ['nice', '-n', '7'];
const PROBE_MS = 20;
/** Further requests are not sent, so that no backlog outlasts its incident. */
const MOST_UNANSWERED = 64;
const API_JAR = builtJarPath('api');

/** One JVM. With no incidents, it only runs for as long as the others. */
export interface Run {
  service: string;
  incidents: Incident[];
  severity: 0 | 1;
  collector: string;
}

export const RUNS: Run[] = [
  { service: 'tuning-mild', incidents: TUNING, severity: 0, collector: 'G1' },
  { service: 'tuning-severe', incidents: TUNING, severity: 1, collector: 'Serial' },
  { service: 'held-out-mild', incidents: HELD_OUT, severity: 0, collector: 'Serial' },
  { service: 'held-out-severe', incidents: HELD_OUT, severity: 1, collector: 'G1' },
  { service: 'quiet', incidents: [], severity: 0, collector: 'G1' },
];

export const SLOW_PAYMENTS: Run = { service: 'shop', incidents: [SLOW_DEPENDENCY], severity: 1, collector: 'G1' };

/** Runs that are made at once. Each warms up for one phase, and then has a quiet one before each incident's. */
export interface Plan {
  runs: Run[];
  phaseSeconds: number;
  windowSeconds: number;
}

/** With how late the database's answers were on average. On a busy machine it is slow at times that nobody planned. */
export type Stretch = TimeRange & { lateMs: number };

/** An incident's time, and the time just before it. In a run with no incidents, both are quiet. */
export interface Phase {
  before: Stretch;
  during: Stretch;
}

/** The database runs in this process, so it is as late as this process's timers. */
async function spend(lengthMs: number): Promise<Stretch> {
  const fromMs = Date.now();
  let lateSquares = 0;
  while (Date.now() < fromMs + lengthMs) {
    const dueMs = performance.now() + PROBE_MS;
    await sleep(PROBE_MS);
    lateSquares += (performance.now() - dueMs) ** 2;
  }
  // A query that comes during a stall waits for half of it.
  return { fromMs, toMs: Date.now(), lateMs: lateSquares / 2 / lengthMs };
}

/** Returns what ends the rival process. */
async function starve(pid: number, niceness: number, lengthMs: number): Promise<() => void> {
  await execute('taskset', ['--all-tasks', '--cpu-list', '--pid', '0', String(pid)]);
  const priority = getPriority(pid) + niceness;
  for (const thread of readdirSync(`/proc/${pid}/task`)) setPriority(Number(thread), priority);
  const rival = spawn('taskset', ['--cpu-list', '0', ...NICE, 'sh', '-c', 'while :; do :; done'], {
    timeout: 2 * lengthMs,
  });
  return () => rival.kill();
}

async function recordRun(run: Run, plan: Plan, folder: string, databasePort: number): Promise<void> {
  const phaseMs = plan.phaseSeconds * SECOND_MS;
  const jvm = await startJvm({
    command: ['shop.Shop', String(databasePort)],
    classPath: [await compileFolder(packagePath('bench/explain/shop'), [API_JAR]), API_JAR],
    agent: `spool=${join(folder, run.service)},service=${run.service},types=+live+exceptions,window=${plan.windowSeconds}s`,
    jvmArgs: ['-Xms128m', '-Xmx128m', `-XX:+Use${run.collector}GC`, '-XX:TieredStopAtLevel=1'],
    wrapper: NICE,
    timeoutMs: 30 * phaseMs + 60_000,
  });
  await jvm.printed(' is open');
  const port = Number(/port (\d+)/.exec(jvm.stdout)?.[1]);
  const agent = new Agent({ keepAlive: true });
  let unanswered = 0;
  const ask = (path: string): void => {
    if (unanswered >= MOST_UNANSWERED) return;
    unanswered++;
    get({ host: '127.0.0.1', port, path, agent }, (response) => response.resume())
      .on('error', () => {})
      .on('close', () => unanswered--);
  };
  const set = (line: string): unknown => jvm.child.stdin.write(`${line}\n`);
  const gapSeconds = randomExponential.source(randomLcg(plan.runs.indexOf(run) + 1))(1);
  let traffic: Incident['traffic'];
  let isOver = false;
  // Requests come at random, whether or not earlier ones have been answered.
  const loads = Object.entries(REQUESTS_A_SECOND).map(async ([path, rate]) => {
    for (let dueMs = Date.now(); !isOver; ask(path)) {
      dueMs += (gapSeconds() * SECOND_MS) / (rate * (traffic?.[path]?.[run.severity] ?? 1));
      await sleep(Math.max(0, dueMs - Date.now()));
    }
  });

  const phases: Phase[] = [];
  try {
    await sleep(phaseMs);
    for (let index = 0; index < Math.max(...plan.runs.map(({ incidents }) => incidents.length)); index++) {
      const { settings = {}, niceness, ...incident } = run.incidents[index] ?? {};
      const before = await spend(phaseMs);
      traffic = incident.traffic;
      for (const [name, values] of Object.entries(settings)) set(`${name}=${values[run.severity]}`);
      const stopRival = niceness && (await starve(jvm.pid, niceness[run.severity], phaseMs));
      phases.push({ before, during: await spend(phaseMs) });
      if (stopRival) stopRival();
      traffic = undefined;
      for (const name of Object.keys(settings)) set(name);
      // Queues drain.
      await sleep(phaseMs / 5);
    }
  } finally {
    isOver = true;
    await Promise.all(loads);
    await jvm.stop();
    agent.destroy();
  }
  writeFileSync(join(folder, `${run.service}.json`), JSON.stringify(phases));
}

/** Fills a folder with each run's spool and phases. */
export async function record(plan: Plan, folder: string): Promise<void> {
  const database = createServer({ noDelay: true }, (socket) =>
    socket.on('data', ([millis]) => setTimeout(() => socket.write('!'), millis)).on('error', () => {}),
  );
  await once(database.listen(0, '127.0.0.1'), 'listening');
  const { port } = database.address() as AddressInfo;
  await Promise.all([compileWorkloads(), compileFolder(packagePath('bench/explain/shop'), [API_JAR])]);
  try {
    await Promise.all(plan.runs.map((run) => recordRun(run, plan, folder, port)));
  } finally {
    database.close();
  }
}

/** The folder of a recording that is made once. Delete it to record again. */
export function recordOnce(name: string, plan: Plan): Promise<string> {
  const path = join(CACHE, 'incidents', `${name}-${plan.phaseSeconds}s`);
  return folderOnce(path, (folder) => {
    progress(`recording into ${path}`);
    return record(plan, folder);
  });
}

export function phasesOf(folder: string, { service }: Run): Phase[] {
  return JSON.parse(readFileSync(join(folder, `${service}.json`), 'utf8'));
}
