import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { basename } from 'node:path';
import {
  type AgentSettings,
  agentLibraryPath,
  formatAgentOptions,
  parseAgentOptions,
} from '../../agent/host/agent-options.ts';
import { attachToTree, optionAgainstAgent } from '../../agent/host/attach/command-jvms.ts';
import { readStat } from '../../agent/host/discovery/proc.ts';
import { causeOf, errorCode } from '../../agent/host/folder.ts';
import { jarPath } from '../../agent/host/jars.ts';
import { addOtelExtension, type Launch } from '../../agent/host/otel-extension.ts';
import { messageOf, UserError } from '../../profile/errors.ts';
import { printable } from '../../profile/printable.ts';

export interface LaunchFlags {
  options?: string;
  attachLate?: boolean;
}

const PASSED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'] as const;

export const say = (message: string): void => console.error(`fleetflame: ${printable(message)}`);

/** What shells return for a command that cannot be run, and for one that is not found. */
const CANNOT_RUN = 126;
const NOT_FOUND = 127;

function startWithAgent({ command: [program, ...args], environment }: Launch, agent: string): ChildProcess {
  // The variable reaches JVMs that a script starts, but makes each of them announce it on stderr.
  const isJava = basename(program) === 'java';
  const toolOptions = [/\s/.test(agent) ? `"${agent}"` : agent, environment.JAVA_TOOL_OPTIONS].join(' ').trim();
  const env = isJava ? environment : { ...environment, JAVA_TOOL_OPTIONS: toolOptions };
  return spawn(program, isJava ? [agent, ...args] : args, { stdio: 'inherit', env });
}

/** Waits for the command's end, and returns its exit code as a shell would give it. */
async function exitCodeOf(child: ChildProcess, onLateSignal: () => void): Promise<number> {
  for (const signal of PASSED_SIGNALS) {
    process.on(signal, () => {
      // What is typed at a terminal reaches the command directly.
      const wasTyped = (signal === 'SIGINT' || signal === 'SIGQUIT') && readStat(process.pid)?.isInForeground;
      if (child.exitCode !== null || child.signalCode !== null) onLateSignal();
      else if (!wasTyped) child.kill(signal);
    });
  }
  try {
    const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    return code ?? 128 + constants.signals[signal];
  } catch (error) {
    const isMissing = errorCode(error) === 'ENOENT';
    say(`Cannot run ${child.spawnfile}: ${isMissing ? 'it was not found. Check the name and PATH' : causeOf(error)}.`);
    return isMissing ? NOT_FOUND : CANNOT_RUN;
  }
}

async function runAndAttach(
  { command: [program, ...args], environment }: Launch,
  settings: AgentSettings,
  onLateSignal: () => void,
): Promise<number> {
  const child = spawn(program, args, { stdio: 'inherit', env: environment });
  const ended = new AbortController();
  const [exitCode, failures] = await Promise.all([
    exitCodeOf(child, onLateSignal).finally(() => ended.abort()),
    child.pid ? attachToTree(child.pid, settings, ended.signal).catch((error) => [messageOf(error)]) : [],
  ]);
  for (const failure of failures) say(failure);
  return exitCode;
}

export function wasStarted(exitCode: unknown): boolean {
  return exitCode !== CANNOT_RUN && exitCode !== NOT_FOUND;
}

/** Throws if no command could be profiled with these options. */
export function checkLaunch({ options = '' }: LaunchFlags): void {
  if (parseAgentOptions(options).has('spool')) {
    throw new UserError(
      'This command keeps a spool of its own, so --options cannot hold spool=. Set TMPDIR to move it.',
    );
  }
  agentLibraryPath();
}

/** Runs a command with the agent in each of its JVMs. `onLateSignal` gets the signals that come after its end. */
export async function launchProfiled(
  command: string[],
  settings: AgentSettings & { spool: string },
  { attachLate }: LaunchFlags,
  onLateSignal: () => void,
): Promise<number> {
  // The command inherits the environment, and JVMs put theirs into crash logs and recordings.
  for (const name of Object.keys(process.env)) if (/^FLEETFLAME_(\w+_)?TOKEN$/.test(name)) delete process.env[name];
  const obstacle = attachLate ? undefined : optionAgainstAgent(command, process.env);
  if (obstacle) say(`${obstacle} does not go with -agentpath, so the agent will be attached instead, if it can be.`);
  const launch = await addOtelExtension({ command, environment: process.env }, () => jarPath('otel'), settings.spool);
  if (launch.problem) say(launch.problem);
  if (obstacle || attachLate) return runAndAttach(launch, settings, onLateSignal);
  return exitCodeOf(
    startWithAgent(launch, `-agentpath:${agentLibraryPath()}=${formatAgentOptions(settings)}`),
    onLateSignal,
  );
}
