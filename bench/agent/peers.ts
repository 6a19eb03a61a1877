import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { flightRecorderArgs } from '../../test/native/peers.ts';
import { readRun, type Stack } from '../../test/native/profiled-run.ts';
import { asyncProfilerArg, findJdk } from '../../test/support/jdks.ts';
import { AGENT_PATH, execute, type Jvm } from '../../test/support/jvm.ts';

export type Weighted = Pick<Stack, 'names' | 'nanos'>;

/** A profiler at 100 Hz, writing into a folder. */
export interface Profiler {
  name: string;
  /** How the names of its own threads start. */
  threadPrefix: string;
  jvmArgs(folder: string): Promise<string[]>;
  /** Once the JVM has ended. */
  stacks(folder: string, jvm: Jvm): Promise<Weighted[]>;
}

const PERIOD_NANOS = 10_000_000;

export function fleetflame(name = 'Fleetflame', options = ''): Profiler {
  return {
    name,
    threadPrefix: 'fleetflame',
    jvmArgs: async (folder) => [`-agentpath:${AGENT_PATH}=spool=${folder},${options}`],
    stacks: async (folder, jvm) => readRun(folder, jvm).stacks,
  };
}

/** With `continuous`, it writes a profile every ten seconds as the agent does, in that format. */
export function asyncProfiler(continuous?: 'collapsed' | 'jfr', interval = '10ms'): Profiler {
  const output = (folder: string): string =>
    continuous ? `${continuous},loop=10s,file=${folder}/peer-%n` : `collapsed,total,file=${folder}/peer.txt`;
  return {
    name: continuous ? `async-profiler, ${continuous}` : 'async-profiler',
    threadPrefix: 'Async-profiler',
    jvmArgs: async (folder) => [await asyncProfilerArg(`interval=${interval},${output(folder)}`)],
    stacks: async (folder) =>
      readFileSync(join(folder, 'peer.txt'), 'utf8')
        .trim()
        .split('\n')
        .map((line) => {
          const space = line.lastIndexOf(' ');
          return { names: line.slice(0, space).split(';').reverse(), nanos: Number(line.slice(space)) };
        }),
  };
}

export const flightRecorder: Profiler = {
  name: 'Flight recorder',
  threadPrefix: 'JFR',
  jvmArgs: async (folder) => flightRecorderArgs(folder),
  async stacks(folder) {
    const events = ['--events', 'jdk.ExecutionSample,jdk.NativeMethodSample'];
    const args = ['-J-XX:TieredStopAtLevel=1', 'print', ...events, '--stack-depth', '64', join(folder, 'flight.jfr')];
    const { stdout } = await execute(join((await findJdk(17)).home, 'bin/jfr'), args, { maxBuffer: 1 << 28 });
    return stdout
      .split('stackTrace = [')
      .slice(1)
      .map((trace) => ({ names: trace.match(/[\w.$]+(?=\()/g) ?? [], nanos: PERIOD_NANOS }));
  },
};
