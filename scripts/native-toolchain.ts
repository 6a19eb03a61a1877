import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync, readdirSync, realpathSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import lockfile from 'proper-lockfile';
import { packagePath, VERSION } from '../runtime/package.ts';

export const NATIVE_ROOT = packagePath('agent/native');
export const PROBES_FOLDER = packagePath('build/probes');

export const execute = promisify(execFile);

/** The first of these programs that is on the PATH. */
export function findProgram(...names: string[]): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return names
    .flatMap((name) => (name.includes('/') ? [name] : folders.map((folder) => join(folder, name))))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

export function findCompiler(): string | undefined {
  return process.env.CXX ? findProgram(process.env.CXX) : findProgram('g++', 'clang++', 'c++');
}

/** The machine's JDKs: JAVA_HOME, that of the javac on the PATH, then those in /usr/lib/jvm. */
export function findJdkHomes(): string[] {
  const javac = findProgram('javac');
  const installed = existsSync('/usr/lib/jvm') ? readdirSync('/usr/lib/jvm').sort() : [];
  return [
    process.env.JAVA_HOME,
    javac && dirname(dirname(realpathSync(javac))),
    ...installed.map((name) => join('/usr/lib/jvm', name)),
  ].filter((home): home is string => !!home && existsSync(join(home, 'include/jvmti.h')));
}

const MAVEN_TIMEOUT_MS = 300_000;

/** Runs Maven on the pom.xml in a folder. The error says what to install or to check. */
export async function runMaven(folder: string, args: string[]): Promise<void> {
  const maven = findProgram('mvn');
  const [jdkHome] = findJdkHomes();
  if (!maven) throw new Error('Maven is missing (apt install maven)');
  if (!jdkHome) throw new Error('a JDK is missing (apt install default-jdk-headless)');
  await execute(maven, ['-q', '-B', ...args], {
    cwd: folder,
    env: { MAVEN_OPTS: '-XX:TieredStopAtLevel=1', ...process.env, JAVA_HOME: jdkHome },
    timeout: MAVEN_TIMEOUT_MS,
  }).catch(({ stdout = '', message }: Error & { stdout?: string }) => {
    const said = (stdout || message).split('\n').slice(0, 4).join('\n');
    throw new Error(`Maven, which needs to reach Maven Central or a mirror of it, failed:\n${said}`);
  });
}

/** Files under agent/native with one of these endings, relative to it. */
export function nativeFiles(...endings: string[]): string[] {
  return readdirSync(NATIVE_ROOT, { recursive: true, encoding: 'utf8' })
    .filter((file) => endings.some((ending) => file.endsWith(ending)))
    .sort();
}

/** What any tool needs to parse the agent's sources. */
export function languageFlags(jdkHome: string): string[] {
  const include = join(jdkHome, 'include');
  return [
    ...['-std=c++17', '-Wall', '-Wextra', `-DFLEETFLAME_VERSION="${VERSION}"`, `-I${NATIVE_ROOT}`],
    ...[`-I${PROBES_FOLDER}`, '-isystem', include, '-isystem', join(include, 'linux')],
  ];
}

/** Runs `work` once no other process is working on that folder. */
export async function whileLocked<T>(folder: string, work: () => Promise<T>): Promise<T> {
  const release = await lockfile.lock(folder, { stale: 60_000, retries: { retries: 900, maxTimeout: 1000 } });
  try {
    return await work();
  } finally {
    await release();
  }
}

/** Runs `work` on every item, one for each core at a time. */
export async function inParallel<T>(items: T[], work: (item: T) => Promise<void>): Promise<void> {
  const queue = items.values();
  const worker = async (): Promise<void> => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: availableParallelism() }, worker));
}
