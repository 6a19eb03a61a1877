import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { readSpoolWindow } from '../../agent/host/spool/spool-window.ts';
import { CallTree, ROOT } from '../../profile/call-tree.ts';
import { type FunctionInfo, sum } from '../../profile/model.ts';
import { PairTable } from '../../profile/pair-table.ts';
import { CACHE } from '../../scripts/conda.ts';
import { codeBounds } from '../../test/fleet/windows.ts';
import { findJdk } from '../../test/support/jdks.ts';
import { folderOnce } from '../../test/support/jvm.ts';
import { keepRunning, type Program } from '../agent/programs.ts';
import { progress } from '../measures.ts';

const JVMS = 2;
const JDK_VERSION = 25;
const POLL_SECONDS = 5;
const LIMITS = { full: { samples: 50_000, seconds: 600 }, quick: { samples: 4000, seconds: 60 } };
const READ_SETTINGS = { exactThreadNames: false, ownerUid: 0 };
/** The types on which the server is measured. Idle threads' `wall` samples would flatter any figure for a sample. */
const MEASURED_TYPES = ['cpu', 'alloc', 'lock'];

export interface RecordedWindow {
  jvm: number;
  type: string;
  startMs: number;
  durationMs: number;
  period: number;
  gzippedBytes: number;
  /** Indexes into the recording's stacks. */
  stacks: number[];
  counts: number[];
  weights: number[];
  /** By position, for each stack that is new whatever its tags: how many of its last frames of code are new. */
  newFrames: Map<number, number>;
}

/** The windows of a program's JVMs, in the order in which a server would get them. */
export interface Recording {
  name: string;
  functions: FunctionInfo[];
  stacks: number[][];
  windows: RecordedWindow[];
}

function windowFiles(spool: string): string[] {
  return readdirSync(spool, { recursive: true, encoding: 'utf8' }).flatMap((name) => {
    const type = /\/\d+\.(\w+)\.pprof$/.exec(name)?.[1];
    return type && MEASURED_TYPES.includes(type) ? join(spool, name) : [];
  });
}

async function recordJvm(program: Program, spool: string, limits: typeof LIMITS.full): Promise<void> {
  const jvm = await program.start({ agent: `spool=${spool},spool-limit=4g`, jdk: await findJdk(JDK_VERSION) });
  const samplesByFile = new Map<string, number>();
  for (let seconds = 0; seconds < limits.seconds; seconds += POLL_SECONDS) {
    await keepRunning(jvm, POLL_SECONDS);
    for (const file of windowFiles(spool).filter((path) => !samplesByFile.has(path)))
      samplesByFile.set(file, sum(readSpoolWindow(readFileSync(file), READ_SETTINGS).profile.counts));
    if (sum([...samplesByFile.values()]) >= limits.samples) break;
  }
  // A kill leaves whole windows only, and none of a shutdown.
  await jvm.stop();
}

function readRecording(name: string, spools: string[]): Recording {
  const files = spools.flatMap((spool, jvm) =>
    windowFiles(spool).map((path) => {
      const bytes = readFileSync(path);
      const type = basename(path).split('.')[1];
      return { ...readSpoolWindow(bytes, READ_SETTINGS), jvm, type, gzippedBytes: gzipSync(bytes).length };
    }),
  );
  const recording: Recording = { name, functions: [], stacks: [], windows: [] };
  const functionIndexes = new Map<string, number>();
  const indexOf = (info: FunctionInfo): number => {
    const key = `${info.kind}\0${info.name}\0${info.file}`;
    const index = functionIndexes.get(key) ?? recording.functions.push(info) - 1;
    functionIndexes.set(key, index);
    return index;
  };
  const frames = new PairTable();
  const paths = new CallTree();
  const leaves = new Set<number>();
  const taggedStacks = new Map<string, number>();

  for (const { profile, jvm, type, startMs, durationMs, period, gzippedBytes } of files.sort(
    (a, b) => a.startMs - b.startMs,
  )) {
    const newFrames = new Map<number, number>();
    const indexes = new Map<number, number>();
    const stacks = profile.counts.map((_, position) => {
      const stack = Array.from(profile.stacks.at(position) ?? []);
      for (let i = 0; i < stack.length; i += 2) {
        const index = indexes.get(stack[i]) ?? indexOf(profile.functions.at(stack[i]) as FunctionInfo);
        indexes.set(stack[i], index);
        stack[i] = index;
      }
      const { start, end } = codeBounds(stack, recording.functions);
      const knownNodes = paths.size;
      let node = ROOT;
      for (let i = start; i < end; i += 2) node = paths.child(node, frames.intern(stack[i], stack[i + 1]));
      if (!leaves.has(node)) newFrames.set(position, paths.size - knownNodes);
      leaves.add(node);
      const key = `${stack.slice(0, start)} ${node} ${stack.slice(end)}`;
      if (!taggedStacks.has(key)) taggedStacks.set(key, recording.stacks.push(stack) - 1);
      return taggedStacks.get(key) as number;
    });
    const { counts, weights } = profile;
    recording.windows.push({
      jvm,
      type,
      startMs,
      durationMs,
      period,
      gzippedBytes,
      stacks,
      counts,
      weights,
      newFrames,
    });
  }
  return recording;
}

/** Profiles two JVMs of a program with the default options, unless the cache has that. Delete its folder to do it again. */
async function spoolsOf(program: Program, quick: boolean): Promise<string[]> {
  const spoolsIn = (folder: string): string[] => Array.from({ length: JVMS }, (_, jvm) => join(folder, `jvm-${jvm}`));
  const folder = await folderOnce(
    join(CACHE, 'recordings', quick ? `${program.name}-quick` : program.name),
    (draft) => {
      progress(`recording ${program.name}`);
      return Promise.all(spoolsIn(draft).map((spool) => recordJvm(program, spool, quick ? LIMITS.quick : LIMITS.full)));
    },
  );
  return spoolsIn(folder);
}

export async function recordingOf(program: Program, quick: boolean): Promise<Recording> {
  return readRecording(program.name, await spoolsOf(program, quick));
}

/** For each recorded JVM, the paths of the files that its agent wrote, oldest first. */
export async function windowFilesOf(program: Program, quick: boolean): Promise<string[][]> {
  return (await spoolsOf(program, quick)).map((spool) => windowFiles(spool).sort());
}

export function samplesOf(windows: RecordedWindow[]): number {
  return sum(windows.map(({ counts }) => sum(counts)));
}

/** The second half of a recording's time, when the JVMs have warmed up. */
export function warmWindows({ windows }: Recording): RecordedWindow[] {
  const halfwayMs = (windows[0].startMs + windows[windows.length - 1].startMs) / 2;
  return windows.filter(({ startMs }) => startMs >= halfwayMs);
}

/** New stacks for each sample, and how many frames of a new stack follow its longest known prefix, on average. */
export function noveltyOf(windows: RecordedWindow[]): { newShare: number; suffixFrames: number } {
  const suffixes = windows.flatMap(({ newFrames }) => [...newFrames.values()]);
  return { newShare: suffixes.length / samplesOf(windows), suffixFrames: sum(suffixes) / suffixes.length };
}
