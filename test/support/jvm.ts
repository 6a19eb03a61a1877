import { execFile, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { packagePath } from '../../runtime/package.ts';
import { findCompiler, findJdkHomes } from '../../scripts/native-toolchain.ts';
import { WatchedChild } from './process.ts';

export const execute = promisify(execFile);
export const AGENT_PATH = packagePath('build/libfleetflame.so');
export const WORKLOAD_SOURCES = packagePath('test/workloads');

export interface Jdk {
  home: string;
  /** 8, 11, 17 and so on. */
  version: number;
  /** In place of the agent and the workloads' native library that were built for this machine. */
  agentPath?: string;
  nativesPath?: string;
  /** A library that is loaded as an agent before ours. */
  firstAgent?: string;
}

export function jdkAt(home: string): Jdk {
  const release = existsSync(join(home, 'release')) ? readFileSync(join(home, 'release'), 'utf8') : '';
  return { home, version: Number(/JAVA_VERSION="(?:1\.)?(\d+)/.exec(release)?.[1] ?? 8) };
}

export function defaultJdk(): Jdk {
  const [home] = findJdkHomes();
  if (!home) throw new Error('No JDK was found. Install one (apt install default-jdk-headless) or set JAVA_HOME.');
  return jdkAt(home);
}

/** Has `fill` make a folder unless it is there. Several test processes may race to do so. */
export async function folderOnce(path: string, fill: (folder: string) => Promise<unknown>): Promise<string> {
  if (existsSync(path)) return path;
  mkdirSync(dirname(path), { recursive: true });
  const partial = mkdtempSync(`${path}.partial-`);
  try {
    await fill(partial);
    await execute('chmod', ['-R', 'a+rX', partial]);
    renameSync(partial, path);
  } catch (error) {
    rmSync(partial, { recursive: true, force: true });
    if (!existsSync(path)) throw error;
  }
  return path;
}

/** Compiles a folder's Java files for Java 8, and each `NAME.cpp` to `libNAME.so`, once for each state of them. */
export function compileFolder(sources: string, classPath: string[] = []): Promise<string> {
  const names = readdirSync(sources).sort();
  const hash = createHash('sha256');
  for (const name of names) hash.update(readFileSync(join(sources, name)));
  const { home, version } = defaultJdk();
  return folderOnce(packagePath('.cache/classes', hash.digest('hex').slice(0, 16)), (folder) =>
    Promise.all([
      execute(join(home, 'bin/javac'), [
        ...(version > 8 ? ['--release', '8'] : []),
        ...['-encoding', 'UTF-8', '-cp', classPath.join(':') || folder, '-d', folder],
        ...names.filter((name) => name.endsWith('.java')).map((name) => join(sources, name)),
      ]),
      ...names
        .filter((name) => name.endsWith('.cpp'))
        .map((name) =>
          execute(findCompiler() ?? 'g++', [
            ...['-std=c++17', '-O2', '-shared', '-fPIC', '-pthread', '-Wl,--as-needed', join(sources, name), '-ldl'],
            ...[`-I${home}/include`, `-I${home}/include/linux`, '-o', join(folder, `lib${name.slice(0, -4)}.so`)],
          ]),
        ),
    ]),
  );
}

/** The class path of test/workloads. */
export function compileWorkloads(): Promise<string> {
  return compileFolder(WORKLOAD_SOURCES);
}

export interface JvmOptions {
  /** The main class and its arguments. */
  command: string[];
  /** The agent's options. Without them the JVM has no agent. */
  agent?: string;
  jdk?: Jdk;
  jvmArgs?: string[];
  classPath?: string[];
  env?: Record<string, string>;
  cwd?: string;
  /** A command that runs `java`, such as `prlimit`. It must exec. */
  wrapper?: string[];
  /** The JVM is killed after this long, so that none is left behind. */
  timeoutMs?: number;
}

export class Jvm extends WatchedChild {
  readonly pid = this.child.pid ?? 0;
  /** The exit code, or the name of the signal that ended it. */
  readonly exited = this.closed.then(([code, signal]) => code ?? signal ?? 'unknown');

  /** Waits until the JVM has printed `text`. */
  async printed(text: string): Promise<void> {
    while (!this.stdout.includes(text)) {
      const more = new Promise((resolve) => this.child.stdout.once('data', () => resolve(undefined)));
      const status = await Promise.race([more, this.exited]);
      if (status !== undefined && !this.stdout.includes(text)) {
        throw new Error(`The JVM ended (${status}) before printing "${text}":\n${this.stdout}${this.stderr}`);
      }
    }
  }

  /** Ends the `await` scene of Scenes.java. */
  resume(): void {
    this.child.stdin.write('\n');
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | string> {
    this.child.kill(signal);
    return this.exited;
  }
}

/** Starts a JVM with the workloads on its class path. */
export async function startJvm(options: JvmOptions): Promise<Jvm> {
  const workloads = await compileWorkloads();
  const { home, agentPath = AGENT_PATH, nativesPath = join(workloads, 'libnatives.so') } = options.jdk ?? defaultJdk();
  const [program, ...args] = [
    ...(options.wrapper ?? []),
    join(home, 'bin/java'),
    ...(options.jdk?.firstAgent ? [`-agentpath:${options.jdk.firstAgent}`] : []),
    ...(options.agent === undefined ? [] : [`-agentpath:${agentPath}=${options.agent}`]),
    ...(options.jvmArgs ?? []),
    ...[`-Dnatives=${nativesPath}`, '-cp', [workloads, ...(options.classPath ?? [])].join(':')],
    ...options.command,
  ];
  const env = { ...process.env, JAVA_TOOL_OPTIONS: undefined, ...options.env };
  return new Jvm(
    spawn(program, args, { cwd: options.cwd, env, timeout: options.timeoutMs ?? 170_000, killSignal: 'SIGKILL' }),
  );
}
