import { join } from 'node:path';
import { expect } from 'vitest';
import type { ImportedFile } from '../../profile/formats/imported.ts';
import { packagePath } from '../../runtime/package.ts';
import { stacksOf } from '../support/imported.ts';
import { compileFolder, defaultJdk, execute, type Jdk, type JvmOptions, startJvm } from '../support/jvm.ts';
import { folded } from '../support/stacks.ts';

/** For a JVM that is over before its best code would be compiled. */
export const QUICK_START = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];

export async function runRecorded(options: Omit<JvmOptions, 'command'>, ...args: string[]): Promise<void> {
  const classPath = [await compileFolder(packagePath('test/formats/workload'))];
  const jvmArgs = [...QUICK_START, ...(options.jvmArgs ?? [])];
  const jvm = await startJvm({ ...options, jvmArgs, classPath, command: ['Recorded', ...args] });
  expect(await jvm.exited, jvm.stdout + jvm.stderr).toBe(0);
}

/** The events of these types, as the JDK's own tool reads them. */
export async function eventsByJfrTool(path: string, types: string, jdk: Jdk = defaultJdk()) {
  const args = [
    ...QUICK_START.map((flag) => `-J${flag}`),
    'print',
    '--json',
    '--stack-depth',
    '64',
    '--events',
    types,
    path,
  ];
  const { stdout } = await execute(join(jdk.home, 'bin/jfr'), args, { maxBuffer: 1 << 29 });
  return JSON.parse(stdout).recording.events.map(({ type, values }) => ({ type, ...values }));
}

const isOurs = (name: string): boolean => /^Recorded\.[a-zA-Z]+$/.test(name);

/** Weights by the path through the workload's own methods, whose names no tool changes. */
export function pathsByJfrTool(events, weightOf = (_event) => 1) {
  const namesOf = ({ stackTrace }) =>
    (stackTrace?.frames ?? [])
      .map(({ method }) => `${method?.type?.name}.${method?.name}`)
      .filter(isOurs)
      .reverse();
  return folded(events.map((event) => [namesOf(event), weightOf(event)]).filter(([, weight]) => weight > 0));
}

export function pathsOf(file: ImportedFile, type: string, column: 'weights' | 'counts' = 'weights') {
  const stacks = Object.entries(stacksOf(file, type, column));
  return folded(stacks.map(([path, weight]) => [path.split(';').filter(isOurs), weight]));
}

/** The tool prints durations as `PT1M0.5S`. */
export function nanosOf(duration: string): number {
  const [, minutes = 0, seconds = 0] = /^PT(?:(\d+)M)?(?:([\d.]+)S)?$/.exec(duration);
  return Math.round((Number(minutes) * 60 + Number(seconds)) * 1e9);
}
