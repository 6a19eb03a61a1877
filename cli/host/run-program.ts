import { randomBytes } from 'node:crypto';
import { type Daemon, startDaemon } from '../../agent/host/daemon.ts';
import { checkOwnLabels } from '../../agent/host/identity/run-labels.ts';
import { RunSpool } from '../../agent/host/run-spool.ts';
import { type AccessFlags, StreamCredentials } from '../../agent/host/stream/credentials.ts';
import { INVOCATION_LABEL, type Labels, SERVICE_LABEL } from '../../profile/labels.ts';
import { queryOf } from '../../profile/selector.ts';
import { ceilTo, floorTo, type TimeRange, WINDOW_MS } from '../../profile/time.ts';
import { JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import { createLog, type LogLevel } from '../../runtime/log.ts';
import { selectionLink } from '../output/links.ts';
import { checkLaunch, type LaunchFlags, launchProfiled, say, wasStarted } from './launch.ts';

interface RunFlags extends AccessFlags, LaunchFlags {
  service?: string;
  server: string;
  label: Labels;
  wait: number;
  strict?: boolean;
  url?: string;
  exactThreadNames?: boolean;
  allowProbes?: boolean;
  logLevel: LogLevel;
}

/** The most that the command's start is put off, to learn whether its service is switched off. */
const RULES_WAIT_MS = 1000;

/** Tells the user of whatever did not go well, and returns whether the spool is still needed. */
function reportEnding(daemon: Daemon, spool: string, server: string, accessFlags: string[]): boolean {
  const { jvms, spoolWindows, setAsideWindows } = daemon.status();
  if (jvms.length === 0 && wasStarted(process.exitCode)) {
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

/** A server that listens on loopback or on every address does not know the name by which it was reached. */
function dashboardOf({ dashboardUrl }: Daemon, server: string): string | undefined {
  if (!/^https?:\/\//i.test(dashboardUrl)) return undefined;
  const unnamed = /^(https?:\/\/)(?:0\.0\.0\.0|127\.0\.0\.1|\[::1?\])(?=:)/;
  return dashboardUrl.replace(unnamed, `$1${server.replace(/:\d+$/, '')}`);
}

/** Says how to select the profile, if any of it was delivered. Returns whether there is one, and all of it was. */
function reportProfile(daemon: Daemon, flags: RunFlags, invocation: string, range: TimeRange): boolean {
  const { jvms, spoolWindows, droppedWindows, setAsideWindows } = daemon.status();
  const services = new Set(jvms.filter(({ samples }) => samples > 0n).map(({ service }) => service));
  if (services.size === 0 || spoolWindows > 0) return false;
  const [service] = services;
  const query = queryOf('cpu', {
    ...(services.size === 1 && { [SERVICE_LABEL]: service }),
    [INVOCATION_LABEL]: invocation,
  });
  say(`Select this profile with ${query}`);
  const url = flags.url ?? dashboardOf(daemon, flags.server);
  if (url) say(`See it at ${selectionLink({ url }, '/explore', { query }, range)}`);
  return droppedWindows + setAsideWindows === 0n;
}

export async function runCommand(command: string[], flags: RunFlags): Promise<void> {
  const { service, server, options, exactThreadNames, allowProbes } = flags;
  checkOwnLabels(flags.label);
  checkLaunch(flags);
  const labels = { [INVOCATION_LABEL]: randomBytes(6).toString('hex'), ...flags.label };
  const credentials = new StreamCredentials(flags);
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
  const fromMs = floorTo(Date.now(), WINDOW_MS);
  const impatience = new AbortController();
  process.exitCode = await launchProfiled(command, settings, flags, () => impatience.abort());

  await daemon.flush(flags.wait, impatience.signal);
  await daemon.stop();
  if (!reportEnding(daemon, spool.path, server, credentials.asFlags())) spool.remove();
  const range = { fromMs, toMs: ceilTo(Date.now(), WINDOW_MS) };
  const isWhole = reportProfile(daemon, flags, labels[INVOCATION_LABEL], range);
  if (flags.strict && !isWhole && !process.exitCode) {
    say('Ending with 1 because of --strict: nothing was profiled, or some of it was not delivered.');
    process.exitCode = 1;
  }
}
