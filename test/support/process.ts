import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { packagePath } from '../../runtime/package.ts';

export interface SpawnSettings {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  uid?: number;
  gid?: number;
}

const running = new Set<ChildProcess>();
const folders: string[] = [];

/** Kills what is still running and removes temporary folders. Runs after each test file, and when a benchmark exits. */
export function cleanUp(): void {
  for (const child of running) child.kill('SIGKILL');
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
process.on('exit', cleanUp);

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'fleetflame.test.'));
  folders.push(folder);
  return folder;
}

// Servers keep their local keys there, and daemons their windows.
process.env.XDG_STATE_HOME = temporaryFolder();

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

export async function waitUntil(what: string, isMet: () => unknown, timeoutMs = 120_000): Promise<void> {
  for (const deadlineMs = Date.now() + timeoutMs; !(await isMet()); await sleep(50)) {
    if (Date.now() > deadlineMs) throw new Error(`Timed out waiting for ${what}.`);
  }
}

/** A child process whose output is kept, and that `cleanUp` kills if it is left running. */
export class WatchedChild {
  stdout = '';
  stderr = '';
  protected readonly closed: Promise<[code: number | null, signal: NodeJS.Signals | null]>;

  constructor(readonly child: ChildProcessWithoutNullStreams) {
    running.add(child);
    for (const stream of ['stdout', 'stderr'] as const) {
      child[stream]?.setEncoding('utf8').on('data', (text: string) => {
        this[stream] += text;
      });
    }
    this.closed = once(child, 'close').finally(() => running.delete(child)) as typeof this.closed;
  }

  get isRunning(): boolean {
    return running.has(this.child);
  }

  async waitForOutput(pattern: RegExp): Promise<RegExpExecArray> {
    const find = (): RegExpExecArray | null => pattern.exec(this.stdout) ?? pattern.exec(this.stderr);
    await waitUntil(`output ${pattern}`, () => find() || !this.isRunning);
    const match = find();
    if (!match)
      throw new Error(`${this.child.spawnargs.join(' ')} ended without ${pattern}:\n${this.stdout}${this.stderr}`);
    return match;
  }
}

/** A command that does not inherit the developer's own Fleetflame settings. */
export class Process extends WatchedChild {
  /** The exit code, or null after a signal. */
  readonly exited = this.closed.then(([code]) => code);

  constructor(command: string, args: string[], settings: SpawnSettings = {}) {
    const inherited = Object.entries(process.env).filter(
      ([name]) => !/^(FLEETFLAME_|OTEL_|DATABASE_URL|REDIS_URL)/.test(name),
    );
    super(spawn(command, args, { ...settings, env: { ...Object.fromEntries(inherited), ...settings.env } }));
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.child.kill(signal);
    return this.exited;
  }
}

export function startFleetflame(args: string[], settings?: SpawnSettings): Process {
  return new Process(packagePath('bin', 'fleetflame'), args, settings);
}

/** Runs a command to its end. */
export async function fleetflame(
  args: string[],
  settings?: SpawnSettings,
): Promise<{ code: number | null; stdout: string; stderr: string }> {
  const started = startFleetflame(args, settings);
  return { code: await started.exited, stdout: started.stdout, stderr: started.stderr };
}
