import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { mkdirSync, readdirSync } from 'node:fs';
import { constants, setPriority } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { formatAgentOptions } from '../agent/host/agent-options.ts';
import { attempt, errorCode } from '../agent/host/folder.ts';
import { messageOf, UserError } from '../profile/errors.ts';
import type { Log } from '../runtime/log.ts';
import { packagePath } from '../runtime/package.ts';
import type { Stoppable } from '../runtime/shutdown.ts';

interface Member {
  service: string;
  host: string;
  region: string;
  version: string;
  cores: number;
  traits: string[];
}

/** A made-up fleet: checkout rolls a slower release out to half of its JVMs, one search JVM has spikes, and images leaks. */
export const FLEET: Member[] = [
  { service: 'checkout', host: 'eu-app-1', region: 'eu-west', version: '2.3.1', cores: 0.06, traits: [] },
  { service: 'checkout', host: 'eu-app-2', region: 'eu-west', version: '2.3.1', cores: 0.06, traits: [] },
  { service: 'checkout', host: 'us-app-1', region: 'us-east', version: '2.3.1', cores: 0.06, traits: [] },
  { service: 'checkout', host: 'eu-app-3', region: 'eu-west', version: '2.4.0', cores: 0.06, traits: ['slow-release'] },
  { service: 'checkout', host: 'us-app-2', region: 'us-east', version: '2.4.0', cores: 0.06, traits: ['slow-release'] },
  { service: 'checkout', host: 'us-app-3', region: 'us-east', version: '2.4.0', cores: 0.06, traits: ['slow-release'] },
  { service: 'search', host: 'eu-app-1', region: 'eu-west', version: '5.0.2', cores: 0.06, traits: [] },
  { service: 'search', host: 'us-app-1', region: 'us-east', version: '5.0.2', cores: 0.06, traits: ['spikes'] },
  { service: 'images', host: 'eu-test-1', region: 'eu-west', version: '0.9.0', cores: 0.05, traits: [] },
];

/** Small heaps and the quick compiler only, so that nine JVMs are light on a laptop. */
const JVM_OPTIONS = ['-Xmx48m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];
const STOP_TIMEOUT_MS = 5000;
const ROLLOUT_AFTER_MS = 15_000;

function jdkTool(name: string): string {
  return process.env.JAVA_HOME ? join(process.env.JAVA_HOME, 'bin', name) : name;
}

export async function compileFleet(classes: string): Promise<void> {
  const root = packagePath('demo', 'java');
  const sources = readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.java'));
  mkdirSync(classes);
  try {
    const quickStart = JVM_OPTIONS.slice(1).map((option) => `-J${option}`);
    const api = ['-sourcepath', packagePath('agent/java/api')];
    await promisify(execFile)(jdkTool('javac'), [...quickStart, ...api, '-d', classes, ...sources], { cwd: root });
  } catch (error) {
    if (errorCode(error) !== 'ENOENT') throw new UserError(`The demo did not compile. ${messageOf(error)}`);
    throw new UserError(
      `The demo needs a JDK, and ${jdkTool('javac')} was not found. Install one (on Debian or Ubuntu: apt install default-jdk-headless), or set JAVA_HOME.`,
    );
  }
}

async function stopJvm(jvm: ChildProcess, ended: Promise<unknown>): Promise<void> {
  const timer = setTimeout(() => jvm.kill('SIGKILL'), STOP_TIMEOUT_MS);
  jvm.stdin?.destroy();
  await ended;
  clearTimeout(timer);
}

/** Starts the JVMs, the new release's later. Each runs until its standard input closes, so none outlives this process. */
export function startFleet(classes: string, library: string, spool: string, log: Log): Stoppable {
  const stops: (() => Promise<void>)[] = [];
  const start = ({ service, cores, traits, ...labels }: Member): void => {
    const env = labels.host.includes('test') ? 'staging' : 'prod';
    const agent = formatAgentOptions({
      service,
      spool,
      labels: { ...labels, env },
      options: 'types=+live+exceptions,window=5s,interval=5ms,live-interval=64k',
    });
    const main = ['-cp', classes, 'shop.Main', service, String(cores), ...traits];
    const jvm = spawn(jdkTool('java'), [`-agentpath:${library}=${agent}`, ...JVM_OPTIONS, ...main], {
      stdio: ['pipe', 'ignore', 'inherit'],
    });
    // The server and the dashboard come first.
    attempt(() => jvm.pid && setPriority(jvm.pid, constants.priority.PRIORITY_BELOW_NORMAL));
    jvm.on('error', (error) => log.error(`Cannot start a JVM of ${service}: ${error.message}`));
    const ended = new Promise((resolve) => jvm.on('close', resolve));
    stops.push(() => stopJvm(jvm, ended));
  };
  const released = FLEET.filter(({ traits }) => traits.includes('slow-release'));
  for (const member of FLEET) if (!released.includes(member)) start(member);
  const rollout = setTimeout(() => {
    for (const member of released) start(member);
  }, ROLLOUT_AFTER_MS);
  return {
    stop: async () => {
      clearTimeout(rollout);
      await Promise.all(stops.map((stop) => stop()));
    },
  };
}
