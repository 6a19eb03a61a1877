import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { packagePath } from '../runtime/package.ts';
import { buildJars } from './build-jars.ts';
import { buildProbes } from './build-probes.ts';
import {
  execute,
  findCompiler,
  findJdkHomes,
  inParallel,
  languageFlags,
  NATIVE_ROOT,
  nativeFiles,
} from './native-toolchain.ts';

export interface Target {
  compiler: string;
  /** What comes before every other argument, as in `zig c++ -target …`. */
  compilerArgs?: string[];
  jdkHome: string;
  /** Relative to agent/native. */
  sources: string[];
  compileFlags: string[];
  linkFlags: string[];
  output: string;
}

// Unwind tables let the agent walk its own frames; its C++ runtime is linked in and hidden.
export const LIBRARY_COMPILE_FLAGS = ['-O2', '-fPIC', '-fvisibility=hidden', '-ffunction-sections', '-fdata-sections'];
export const LIBRARY_LINK_FLAGS = [
  ...['-shared', '-pthread', '-ldl', '-lrt'],
  // Binding now keeps the lazy resolver out of signal handlers. Handlers also outlive any dlclose.
  '-Wl,-z,now,-z,nodelete,-z,defs,-Bsymbolic,--gc-sections,--as-needed',
  `-Wl,--version-script=${join(NATIVE_ROOT, 'exports.map')}`,
];

export const LIBRARY_SOURCES = nativeFiles('.cpp').filter((file) => !/^(test|portable)\//.test(file));

/** Reading these again for each source would take a third of a build's time. */
const STANDARD_HEADERS = 'algorithm array atomic functional map memory mutex set string unordered_map vector'.split(
  ' ',
);

function isOlderThan(file: string, inputs: string[]): boolean {
  const modified = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.mtimeMs;
  const built = modified(file);
  return built === undefined || inputs.some((input) => (modified(input) ?? Number.POSITIVE_INFINITY) > built);
}

function includedFiles(dependencyFile: string): string[] {
  const rule = readFileSync(dependencyFile, 'utf8').replaceAll('\\\n', ' ');
  const names = rule.slice(rule.indexOf(': ') + 2).trim();
  return names.split(/(?<!\\)\s+/).map((name) => name.replaceAll('\\ ', ' '));
}

/** Renames the result into place: a running JVM may have the old file mapped, or another build may be running. */
async function produce({ compiler, compilerArgs = [] }: Target, args: string[], output: string): Promise<void> {
  const partial = `${output}.${process.pid}.partial`;
  mkdirSync(dirname(output), { recursive: true });
  const { stderr } = await execute(compiler, [...compilerArgs, ...args, '-o', partial], { maxBuffer: 1 << 26 });
  process.stderr.write(stderr);
  renameSync(partial, output);
}

/** Compiles STANDARD_HEADERS, and returns the arguments that use them. It is done anew, since the compiler may be new. */
async function precompileHeaders(target: Target, flags: string[], folder: string): Promise<string[]> {
  const header = join(folder, 'standard.h');
  mkdirSync(folder, { recursive: true });
  if (!existsSync(header)) writeFileSync(header, STANDARD_HEADERS.map((name) => `#include <${name}>\n`).join(''));
  await produce(target, [...flags, '-x', 'c++-header', header], `${header}.gch`);
  return ['-include', header];
}

/** Compiles what has changed, in parallel, and links it. */
export async function buildTarget(target: Target): Promise<string> {
  const flags = [...languageFlags(target.jdkHome), ...target.compileFlags];
  const settings = createHash('sha256').update(
    JSON.stringify([target.compiler, target.compilerArgs, flags, target.linkFlags, target.sources]),
  );
  const folder = packagePath(`build/objects/${settings.digest('hex').slice(0, 12)}`);
  const objectOf = (source: string): string => join(folder, `${source}.o`);
  const dependenciesOf = (source: string): string => `${objectOf(source)}.d`;
  const changed = target.sources.filter(
    (source) =>
      !existsSync(dependenciesOf(source)) || isOlderThan(objectOf(source), includedFiles(dependenciesOf(source))),
  );
  const headers = changed.length > 0 ? await precompileHeaders(target, flags, folder) : [];
  await inParallel(changed, (source) => {
    const input = ['-MMD', '-MF', dependenciesOf(source), '-c', join(NATIVE_ROOT, source)];
    return produce(target, [...flags, ...headers, ...input], objectOf(source));
  });
  const objects = target.sources.map(objectOf);
  if (isOlderThan(target.output, [...objects, join(NATIVE_ROOT, 'exports.map')])) {
    await produce(target, [...objects, ...target.linkFlags], target.output);
  }
  return target.output;
}

/** Builds the agent and its jars, and returns the library's path. On a machine that cannot, says what to install and returns undefined. */
async function buildNative(options: { compiler?: string; output?: string } = {}): Promise<string | undefined> {
  const compiler = options.compiler ?? findCompiler();
  const [jdkHome] = findJdkHomes();
  if (process.platform !== 'linux' || !compiler || !jdkHome) {
    const missing = [
      process.platform !== 'linux' && 'Linux',
      !compiler && 'a C++17 compiler (apt install g++, or set CXX)',
      !jdkHome && 'a JDK (apt install default-jdk-headless, or set JAVA_HOME)',
    ].filter(Boolean);
    console.error(`The JVM agent was not built: it needs ${missing.join(' and ')}. The server works without it.`);
    return undefined;
  }
  await Promise.all([buildProbes(), buildJars()]);
  return buildTarget({
    compiler,
    jdkHome,
    sources: LIBRARY_SOURCES,
    compileFlags: LIBRARY_COMPILE_FLAGS,
    linkFlags: ['-static-libstdc++', '-static-libgcc', ...LIBRARY_LINK_FLAGS],
    output: options.output ?? packagePath('build/libfleetflame.so'),
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { values } = parseArgs({ options: { compiler: { type: 'string' }, output: { type: 'string' } } });
  await buildNative(values).catch((error: Error) => {
    console.error(error.message);
    process.exitCode = 1;
  });
}
