import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { basename } from 'node:path';
import {
  type AgentSettings,
  agentLibraryPath,
  formatAgentOptions,
  parseAgentOptions,
} from '../agent/host/agent-options.ts';
import { attachToTree, optionAgainstAgent } from '../agent/host/attach/command-jvms.ts';
import { type Daemon, startDaemon } from '../agent/host/daemon.ts';
import { readStat } from '../agent/host/discovery/proc.ts';
import { causeOf, errorCode } from '../agent/host/folder.ts';
import { checkOwnLabels } from '../agent/host/identity/labels.ts';
import { jarPath } from '../agent/host/jars.ts';
import { addOtelExtension, type Launch } from '../agent/host/otel-extension.ts';
import { RunSpool } from '../agent/host/run-spool.ts';
import { type AccessFlags, StreamCredentials } from '../agent/host/stream/credentials.ts';
import { messageOf, UserError } from '../profile/errors.ts';
import type { Labels } from '../profile/labels.ts';
import { printable } from '../profile/printable.ts';
import { JvmState } from '../proto/gen/fleetflame/v1/status_pb.ts';
import { createLog, type LogLevel } from '../runtime/log.ts';

interface RunFlags extends AccessFlags {
  service?: string;
  server: string;
  label: Labels;
  options?: string;
  wait: number;
  attachLate?: boolean;
  exactThreadNames?: boolean;
  allowProbes?: boolean;
  logLevel: LogLevel;
}

const PASSED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'] as const;

/** The most that the command's start is put off, to learn whether its service is switched off. */
const RULES_WAIT_MS = 1000;

const say = (message: string): void => console.error(`fleetflame: ${printable(message)}`);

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

/** Tells the user of whatever did not go well, and returns whether the spool is still needed. */
function reportEnding(daemon: Daemon, spool: string, server: string, accessFlags: string[]): boolean {
  const { jvms, spoolWindows, setAsideWindows } = daemon.status();
  const hasRun = process.exitCode !== CANNOT_RUN && process.exitCode !== NOT_FOUND;
  if (jvms.length === 0 && hasRun) {
    const advice = process.exitCode === 1 ? ' If one refused it because of CDS dumping, add --attach-late.' : '';
    say(`Nothing was profiled: no JVM started the agent.${advice}`);
  }
  for (const { pid, warnings, state, lostMs } of jvms) {
    for (const warning of warnings) say(warning);
    if (state === JvmState.ENDED_ABRUPTLY && lostMs > 0)
      say(`JVM ${pid} ended abruptly, losing up to ${lostMs / 1000} s of its profile.`);
  }
  for (const service of new Set(jvms.map((jvm) => jvm.service))) {
    if (daemon.isStopped(service)) say(`Sampling of ${service} is switched off. "fleetflame resume" switches it on.`);
  }
  const running = jvms.filter(({ state }) => state === JvmState.PROFILED).map(({ pid }) => pid);
  const delivery = [`fleetflame agent --spool ${spool} --server ${server}`, ...accessFlags].join(' ');
  if (spoolWindows > 0) {
    const trouble = daemon.trouble || `${server} did not answer in time`;
    say(`${trouble}. The profile is kept in ${spool}. To deliver it, run: ${delivery}`);
  } else if (running.length > 0) {
    say(`JVM ${running.join(', ')} still runs, and writes to ${spool}. To deliver that, run: ${delivery}`);
  }
  return spoolWindows > 0 || running.length > 0 || setAsideWindows > 0n;
}

export async function runCommand(command: string[], flags: RunFlags): Promise<void> {
  const { service, server, label: labels, options, exactThreadNames, allowProbes } = flags;
  checkOwnLabels(labels);
  if (parseAgentOptions(options ?? '').has('spool')) {
    throw new UserError('"run" keeps a spool of its own, so --options cannot hold spool=. Set TMPDIR to move it.');
  }
  const credentials = new StreamCredentials(flags);
  // The command inherits the environment, and JVMs put theirs into crash logs and recordings.
  for (const name of Object.keys(process.env)) if (/^FLEETFLAME_(\w+_)?TOKEN$/.test(name)) delete process.env[name];
  const library = agentLibraryPath();
  const log = createLog(flags.logLevel);
  const spool = new RunSpool(server);
  const daemon = await startDaemon({
    server,
    credentials,
    labels,
    exactThreadNames,
    allowProbes,
    log,
    spools: [spool.path],
    ruleBook: spool.ruleBook,
    transient: true,
  });
  await daemon.prepareSpools(RULES_WAIT_MS);

  // In run.json, labels reach whichever daemon delivers the spool. The agent takes no dots in their names.
  const agentLabels = Object.fromEntries(Object.entries(labels).filter(([name]) => !name.includes('.')));
  const settings = { service, spool: spool.path, labels: agentLabels, options };
  const impatience = new AbortController();
  const onLateSignal = (): void => impatience.abort();
  const obstacle = flags.attachLate ? undefined : optionAgainstAgent(command, process.env);
  if (obstacle) say(`${obstacle} does not go with -agentpath, so the agent will be attached instead, if it can be.`);
  const launch = await addOtelExtension({ command, environment: process.env }, () => jarPath('otel'), spool.path);
  if (launch.problem) say(launch.problem);
  process.exitCode = await (obstacle || flags.attachLate
    ? runAndAttach(launch, settings, onLateSignal)
    : exitCodeOf(startWithAgent(launch, `-agentpath:${library}=${formatAgentOptions(settings)}`), onLateSignal));

  await daemon.flush(flags.wait, impatience.signal);
  await daemon.stop();
  if (!reportEnding(daemon, spool.path, server, credentials.asFlags())) spool.remove();
}
