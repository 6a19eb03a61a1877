import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readPprof } from '../../profile/formats/pprof-read.ts';
import { type Jvm, type JvmOptions, startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';

export interface Stack {
  /** Leaf first. */
  names: string[];
  frames: { name: string; file: string; line: number; kind: string }[];
  thread: string;
  className: string;
  /** Its thread_state, in wall. */
  state: string;
  labels: Record<string, string>;
  count: number;
  /** The weight: bytes, for alloc. */
  nanos: number;
}

export interface Window {
  file: string;
  startMs: number;
  durationMs: number;
  comments: Record<string, string>;
  stacks: Stack[];
}

export interface Run {
  folder: string;
  info: Record<string, unknown>;
  end?: Record<string, number>;
  /** These two are of the type cpu. */
  windows: Window[];
  stacks: Stack[];
}

export function readWindow(file: string): Window {
  const pprof = readPprof(readFileSync(file));
  const locations = pprof.locations.map(({ mapping, lines: [only] }) => ({
    name: only.function.name,
    file: only.function.file,
    line: only.line,
    kind: mapping.slice(1, -1),
  }));
  const stacks = Array.from(pprof.samples(), (sample) => {
    const frames = sample.locations.map((index) => locations[index]);
    const [count, nanos] = sample.values;
    return {
      names: frames.map(({ name }) => name),
      frames,
      thread: `${sample.labels.get('thread') ?? ''}`,
      className: `${sample.labels.get('class') ?? ''}`,
      labels: Object.fromEntries([...sample.labels].map(([key, value]) => [key, `${value}`])),
      state: `${sample.labels.get('thread_state') ?? ''}`,
      count,
      nanos,
    };
  });
  const comments = Object.fromEntries(pprof.comments.map((comment) => comment.split('=')));
  return { file, startMs: pprof.startMs, durationMs: pprof.durationMs, comments, stacks };
}

export function runFolders(spool: string): string[] {
  const runs = join(spool, 'v1');
  return existsSync(runs) ? readdirSync(runs).map((id) => join(runs, id)) : [];
}

export function windowFiles(folder: string): string[] {
  return filesOfType(folder, 'cpu');
}

function filesOfType(folder: string, type: string): string[] {
  return readdirSync(folder)
    .filter((name) => /^\d/.test(name) && name.endsWith(`.${type}.pprof`))
    .sort()
    .map((name) => join(folder, name));
}

export function windowsOf(run: Pick<Run, 'folder'>, type: string): Window[] {
  return filesOfType(run.folder, type).map(readWindow);
}

export function stacksOf(run: Pick<Run, 'folder'>, type: string): Stack[] {
  return windowsOf(run, type).flatMap((window) => window.stacks);
}

/** What the agent in that JVM has written so far. */
export function readRun(spool: string, jvm: Jvm): Run {
  const json = (path: string) => (existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined);
  const folder = runFolders(spool).find((each) => json(join(each, 'run.json'))?.pid === jvm.pid);
  if (!folder) throw new Error(`JVM ${jvm.pid} has no run in ${spool}:\n${jvm.stderr}`);
  const windows = windowFiles(folder).map(readWindow);
  const stacks = windows.flatMap((window) => window.stacks);
  return { folder, info: json(join(folder, 'run.json')), end: json(join(folder, 'end.json')), windows, stacks };
}

/** Starts a JVM whose agent writes to `spool`, and whose crash logs land there too. */
export function startProfiled(spool: string, options: JvmOptions): Promise<Jvm> {
  return startJvm({ cwd: spool, ...options, agent: `spool=${spool},${options.agent ?? ''}` });
}

/** Runs a JVM to its end, which must be a clean one. */
export async function profile(options: JvmOptions, spool = temporaryFolder()): Promise<Run & { jvm: Jvm }> {
  const jvm = await startProfiled(spool, options);
  const status = await jvm.exited;
  if (status !== 0) throw new Error(`The JVM ended with ${status}:\n${jvm.stdout}${jvm.stderr}`);
  return { ...readRun(spool, jvm), jvm };
}

type Weighted = Pick<Stack, 'names' | 'nanos'>;

export function nanosOf<S extends Weighted>(stacks: S[], matches: (stack: S) => boolean = () => true): number {
  return stacks.reduce((total, stack) => total + (matches(stack) ? stack.nanos : 0), 0);
}

export function nanosIn(stacks: Weighted[], name: string): number {
  return nanosOf(stacks, (stack) => stack.names.includes(name));
}

export function isFailed(stack: Weighted): boolean {
  return stack.names.some((name) => name.startsWith('[walk failed'));
}

export function failedPercent(stacks: Stack[]): number {
  return (100 * nanosOf(stacks, isFailed)) / nanosOf(stacks, (stack) => stack.count > 0);
}

export function commentTotal(run: Run, key: string): number {
  return run.windows.reduce((total, window) => total + Number(window.comments[key]), 0);
}

/** What Phases.java printed: for each workload, the nanoseconds that each of its methods took. */
export function truthsOf(jvm: Jvm): Record<string, number>[] {
  return jvm.stdout
    .split('\n')
    .filter((line) => line.startsWith('{"'))
    .map((line) => JSON.parse(line));
}

/** The largest gap, in percentage points, between a method's true share and its share of the profile. */
export function worstShareError(truth: Record<string, number>, stacks: Weighted[]): number {
  const methods = Object.keys(truth);
  const trueTotal = methods.reduce((total, method) => total + truth[method], 0);
  const seenTotal = methods.reduce((total, method) => total + nanosIn(stacks, method), 0) || 1;
  return Math.max(
    ...methods.map((method) => 100 * Math.abs(nanosIn(stacks, method) / seenTotal - truth[method] / trueTotal)),
  );
}
