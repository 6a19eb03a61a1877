import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { promisify } from 'node:util';
import { packagePath } from '../../../runtime/package.ts';
import { type AgentSettings, agentLibraryPath, defaultSpoolName, formatAgentOptions } from '../agent-options.ts';
import type { Jvm } from '../discovery/inspect.ts';
import { innerUid } from '../discovery/proc.ts';
import { attempt } from '../folder.ts';
import { type Death, DeathWatch } from './death-watch.ts';
import { obstacle } from './obstacles.ts';
import type { AttachTarget } from './protocol.ts';

export interface AttachJob {
  target: AttachTarget;
  uid: number;
  gid: number;
  libraryPath: string;
  /** The JVM finds the library at that same path. */
  seesLibrary: boolean;
  defaultSpoolName: string;
  options: string;
}

export interface AttachOutcome {
  /** Empty on success. */
  failure: string;
  /** Nothing in the JVM has changed, and it may be ready later. */
  mayRetry: boolean;
  death?: Death;
}

export interface HelperOutcome extends AttachOutcome {
  /** The JVM was signalled, or asked to load the agent. */
  wasReached: boolean;
}

const HELPER_TIMEOUT_MS = 45_000;

/** Whether an absolute path leads a JVM to the same file as it does this process. */
export function seesSameFile({ pid }: Jvm, path: string): boolean {
  const [ours, theirs] = [path, `/proc/${pid}/root${path}`].map((place) => attempt(() => statSync(place)));
  return ours !== undefined && ours.dev === theirs?.dev && ours.ino === theirs.ino;
}

async function runHelper(job: AttachJob): Promise<HelperOutcome> {
  const helper = packagePath('dist', 'node', 'helper.js');
  try {
    // The helper becomes another user's process, so it gets none of the daemon's environment.
    const limits = { timeout: HELPER_TIMEOUT_MS, killSignal: 'SIGKILL', env: {} } as const;
    const { stdout } = await promisify(execFile)(process.execPath, [helper, JSON.stringify(job)], limits);
    return JSON.parse(stdout);
  } catch (error) {
    const { killed, stderr } = error as { killed?: boolean; stderr?: string };
    const cause = killed ? `It did not answer in ${HELPER_TIMEOUT_MS / 1000} s` : `The attach helper failed: ${stderr}`;
    return { failure: cause, mayRetry: false, wasReached: true };
  }
}

/** Loads the agent into a running JVM, calls `onLoaded` whatever came of that, and then sees whether the JVM survives. */
export async function attachAgent(
  jvm: Jvm,
  settings: AgentSettings,
  onLoaded = (): void => {},
): Promise<AttachOutcome> {
  const failure = jvm.agent === 'running' ? 'An agent already runs in it' : obstacle(jvm);
  if (failure) return { failure, mayRetry: false };
  const { pid, startTicks, innerPid, uid, gid, tmpFolder } = jvm;
  const libraryPath = agentLibraryPath();
  const spoolName = defaultSpoolName(innerUid(pid, uid));
  // A JVM is given another temporary folder when its /tmp cannot be written.
  const spool = settings.spool ?? (tmpFolder === '/tmp' ? undefined : `${tmpFolder}/${spoolName}`);
  const job: AttachJob = {
    target: { pid, startTicks, innerPid, tmpFolder },
    uid,
    gid,
    libraryPath,
    seesLibrary: seesSameFile(jvm, libraryPath),
    defaultSpoolName: spoolName,
    options: formatAgentOptions({ ...settings, spool }),
  };
  const watch = new DeathWatch(jvm);
  try {
    const { wasReached, ...outcome } = await runHelper(job);
    onLoaded();
    const death = wasReached && (await watch.death());
    return death ? { failure: `It died during the attach. ${death.cause}`, mayRetry: false, death } : outcome;
  } finally {
    watch.close();
  }
}
