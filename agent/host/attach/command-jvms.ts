// For `fleetflame run`: the JVMs that cannot start with the agent, and attaching to them instead.
import { basename, delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentSettings } from '../agent-options.ts';
import { inspectJvm, type Jvm } from '../discovery/inspect.ts';
import { flagState, parseJavaLaunch, splitOptions } from '../discovery/java-arguments.ts';
import { ageMs, isRunning, listProcesses, type ProcessStat, processKey, threadNames } from '../discovery/proc.ts';
import { attempt, Handle } from '../folder.ts';
import { type AttachOutcome, attachAgent } from './attach.ts';
import { ruleObstacle } from './obstacles.ts';

const MAX_FILE_BYTES = 256 << 10;
const STATIC_DUMP = '-Xshare:dump';
const MIN_POLL_MS = 50;
const MAX_POLL_MS = 1000;
/** HotSpot starts this thread once it can take an agent. One that has no such thread is given time instead. */
const LAST_STARTED_THREAD = 'Notification Th';
const STARTED_AGE_MS = 3000;

export function readText(path: string): string | undefined {
  return attempt(() => Handle.following(path).use((file) => file.readStart(MAX_FILE_BYTES).toString()));
}

/** Whether scripts or the JVM itself usually take JVM options from this variable. */
export function isOptionVariable(name: string): boolean {
  return /_(OPTS|OPTIONS|ARGS)$/.test(name);
}

function variablesOf(environment: NodeJS.ProcessEnv): Map<string, string> {
  return new Map(Object.entries(environment).map(([name, value = '']) => [name, value]));
}

/** The texts, with no comments, of the files of options that `java` is given, or else of the script that is run. */
export function optionFilesOf([program, ...args]: string[], environment: NodeJS.ProcessEnv): string[] {
  const withoutComments = (text = ''): string => text.replace(/^\s*#.*/gm, '');
  if (basename(program) === 'java') {
    const { options } = parseJavaLaunch([program, ...args], variablesOf(environment));
    return [...splitOptions(environment.JDK_JAVA_OPTIONS ?? ''), ...args, ...options]
      .flatMap((option) => /^(?:@|-XX:VMOptionsFile=)(.+)/.exec(option)?.[1] ?? [])
      .map((path) => withoutComments(readText(path)));
  }
  if (/^(ba|da|z)?sh$/.test(basename(program))) return [withoutComments(readText(args[0] ?? ''))];
  const folders = program.includes('/') ? [''] : (environment.PATH ?? '').split(delimiter);
  const script = folders.map((folder) => readText(join(folder, program))).find((text) => text !== undefined);
  return script?.startsWith('#!') ? [withoutComments(script)] : [];
}

/** Exact for `java`. For a script, all that its text, its arguments and the usual variables mention. */
function optionsOf(command: string[], environment: NodeJS.ProcessEnv): string[] {
  const optionsIn = (text: string): string[] => text.match(/-X[^\s"']+/g) ?? [];
  const inFiles = optionFilesOf(command, environment).flatMap(optionsIn);
  const variables = variablesOf(environment);
  if (basename(command[0]) === 'java') return [...inFiles, ...parseJavaLaunch(command, variables).options];
  const values = [...variables].filter(([name]) => isOptionVariable(name)).map(([, value]) => value);
  return [...inFiles, ...[...values, ...command.slice(1)].flatMap(optionsIn)];
}

/** The option, if any, with which a command's JVM refuses to start with an agent, or fails its checkpoint. */
export function optionAgainstAgent(command: string[], environment: NodeJS.ProcessEnv): string | undefined {
  const options = optionsOf(command, environment);
  const flag = ['AutoCreateSharedArchive', 'RecordDynamicDumpInfo'].find((name) => flagState(options, name));
  if (flag) return `-XX:+${flag}`;
  const option = options.find(
    (text) => text === STATIC_DUMP || /^-XX:(ArchiveClassesAtExit|CRaCCheckpointTo)=/.test(text),
  );
  return option?.split('=')[0];
}

function processTree(rootPid: number): ProcessStat[] {
  const all = listProcesses();
  const tree = all.filter(({ pid }) => pid === rootPid);
  for (const { pid } of tree) tree.push(...all.filter(({ parentPid }) => parentPid === pid));
  return tree;
}

function hasStarted(stat: ProcessStat): boolean {
  return stat.name === 'java' && (ageMs(stat) >= STARTED_AGE_MS || threadNames(stat.pid).has(LAST_STARTED_THREAD));
}

async function attachIfSafe(jvm: Jvm, settings: AgentSettings): Promise<AttachOutcome> {
  const failure = jvm.options.includes(STATIC_DUMP) ? 'It only writes a class archive' : ruleObstacle(jvm);
  return failure ? { failure, mayRetry: false } : attachAgent(jvm, settings);
}

/** Attaches to each JVM among a process and its descendants, until `signal`. Resolves with what went wrong. */
export async function attachToTree(rootPid: number, settings: AgentSettings, signal: AbortSignal): Promise<string[]> {
  const failures = new Map<string, string>();
  const settled = new Set<string>();
  const startMs = performance.now();
  while (!signal.aborted) {
    for (const stat of processTree(rootPid)) {
      const key = processKey(stat);
      const jvm = !settled.has(key) && hasStarted(stat) && (await inspectJvm(stat));
      if (!jvm) continue;
      const { failure, mayRetry, death } = await attachIfSafe(jvm, settings);
      if (!mayRetry) settled.add(key);
      // A JVM that is exiting makes an attach fail at any step, with that step's error.
      const cause = death || isRunning(jvm) ? failure : 'It ended before the agent could start';
      if (failure) failures.set(key, `JVM ${jvm.pid} was not profiled. ${cause}.`);
      else failures.delete(key);
    }
    const pauseMs = Math.min(MIN_POLL_MS + (performance.now() - startMs) / 20, MAX_POLL_MS);
    await sleep(pauseMs, undefined, { signal }).catch(() => {});
  }
  return [...failures.values()];
}
