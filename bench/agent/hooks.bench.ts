import { readApplied, writeControl } from '../../test/native/control.ts';
import { nanosOf, readRun, runFolders, type Stack, stacksOf } from '../../test/native/profiled-run.ts';
import { startJvm } from '../../test/support/jvm.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { megabytes, processResidentBytes } from './meter.ts';
import { jetty, keepRunning, type Program, programsClassPath } from './programs.ts';

const TARGETS = { exceptions: 0.01, live_native: 0.02 };
const MOST_BYTES = 16e6;
const WARM_UP_SECONDS = 3;

function storm(kind: string, rate: number): Program {
  return {
    name: `${rate.toLocaleString('en')} ${kind} a second`,
    start: async (options) =>
      startJvm({ ...options, classPath: await programsClassPath(), command: ['Storm', kind, `${rate}`] }),
  };
}

/** Not the time of malloc itself, which a hook calls. */
function isAddedWork({ thread, names, frames }: Stack): boolean {
  if (names.some((name) => /fleetflame::(Native|Exception|Event)Sampler::/.test(name))) return true;
  return thread !== 'fleetflame' && frames[0].file.includes('libfleetflame');
}

async function measure(type: keyof typeof TARGETS, program: Program, seconds: number): Promise<(string | number)[]> {
  const spool = temporaryFolder();
  const isReal = program === jetty;
  // Those who ask for exceptions at a rate have them from the start, to be held against their count.
  const agent = `spool=${spool},types=cpu${type === 'exceptions' ? '+exceptions' : ''},interval=4ms`;
  const jvm = await program.start({ agent, jvmArgs: ['-Xms64m', '-Xmx64m', '-XX:+AlwaysPreTouch'], cwd: spool });
  await keepRunning(jvm, WARM_UP_SECONDS);
  const [folder] = runFolders(spool);
  const residentBefore = processResidentBytes(jvm);
  writeControl(folder, [`types=cpu+${type}`]);
  await keepRunning(jvm, 1);
  const startMs = Date.now();
  await keepRunning(jvm, seconds);
  const addedBytes = processResidentBytes(jvm) - residentBefore;
  if (!`${readApplied(folder)?.types}`.includes(type)) throw new Error(`${type} is off:\n${jvm.stderr}`);
  if (isReal) await jvm.stop('SIGTERM');
  else jvm.resume();
  await jvm.exited;

  const run = readRun(spool, jvm);
  const stacks = run.windows.filter((each) => each.startMs + each.durationMs > startMs).flatMap((each) => each.stacks);
  const share = nanosOf(stacks, isAddedWork) / nanosOf(stacks);
  const counted = nanosOf(stacksOf(run, type), ({ thread }) => thread === 'storm') / Number(jvm.stdout);
  const hasMemory = type === 'live_native' && !isReal;
  return [
    type,
    program.name,
    `${(100 * share).toFixed(2)}%`,
    type === 'exceptions' ? `${(100 * counted).toFixed(1)}%` : '',
    hasMemory ? megabytes(addedBytes) : '',
    verdict(
      share < TARGETS[type] &&
        (type !== 'exceptions' || Math.abs(counted - 1) < 0.2) &&
        (!hasMemory || addedBytes < MOST_BYTES),
    ),
  ];
}

/** Takes `--seconds`, for each of its three programs. */
export async function run({ quick, seconds = quick ? 2 : 30 }: BenchOptions): Promise<void> {
  const rows = [
    await measure('exceptions', storm('exceptions', 10_000), seconds),
    await measure('live_native', storm('deflaters', 10_000), seconds),
    await measure('live_native', jetty, seconds),
  ];
  console.log(`What exceptions and live_native add, over ${seconds} s. CPU is the share of the process's cpu samples that fell in
their code. The storms keep one core busy, in 256 stacks of 100 frames; a Deflater allocates and frees 262 KiB.
Memory is how much the process's resident size grew once the type was on.\n`);
  printTable(['Type', 'Program', 'Added CPU', "Of the program's count", 'Added MB', 'Targets'], rows);
}
