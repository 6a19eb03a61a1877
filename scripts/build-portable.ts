import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { portableLibraryPath } from '../agent/host/agent-options.ts';
import { PORTABLE_NAME } from '../agent/host/attach/compatibility.ts';
import { UserError } from '../profile/errors.ts';
import {
  buildTarget,
  LIBRARY_COMPILE_FLAGS,
  LIBRARY_LINK_FLAGS,
  LIBRARY_SOURCES,
  type Target,
} from './build-native.ts';
import { buildProbes } from './build-probes.ts';
import { condaPackage } from './conda.ts';
import { findJdkHomes, nativeFiles, whileLocked } from './native-toolchain.ts';

const ZIG_VERSION = '0.15.2';
const ZIG_TARGETS = { x64: 'x86_64-linux-gnu.2.17', arm64: 'aarch64-linux-gnu.2.17' };

export type Processor = keyof typeof ZIG_TARGETS;
export const PROCESSORS = Object.keys(ZIG_TARGETS) as Processor[];

/**
 * Compiles against glibc 2.17. musl's loader answers to glibc's library names and ignores symbol versions, so the result
 * runs on musl too, as long as it calls only what both have, with the same types, and does not name glibc's loader.
 */
export async function portableTarget(processor: Processor): Promise<Omit<Target, 'output'>> {
  const [jdkHome] = findJdkHomes();
  if (!jdkHome)
    throw new UserError('The agent needs a JDK to build: apt install default-jdk-headless, or set JAVA_HOME.');
  return {
    compiler: join(await condaPackage(`zig-${ZIG_VERSION}`, `zig=${ZIG_VERSION}`), 'bin/zig'),
    compilerArgs: ['c++', '-target', ZIG_TARGETS[processor], '-mcpu=baseline'],
    jdkHome,
    sources: [...LIBRARY_SOURCES, ...nativeFiles('.cpp').filter((file) => file.startsWith('portable/'))],
    // On arm64 the stack protector's variable belongs to glibc's loader.
    compileFlags: [...LIBRARY_COMPILE_FLAGS, '-g0', '-fno-stack-protector', '-Wno-nullability-completeness'],
    linkFlags: [...LIBRARY_LINK_FLAGS, '-O2', '-s', `-Wl,-soname,${PORTABLE_NAME}`],
  };
}

/** Builds the library that is released for a processor, and returns its path. */
export async function buildPortable(processor: Processor): Promise<string> {
  if (!(await buildProbes())) throw new UserError('A released agent must have the probes.');
  const target = { ...(await portableTarget(processor)), output: portableLibraryPath(processor) };
  // Tests ask from several processes at once, and the work is done only once.
  mkdirSync(dirname(target.output), { recursive: true });
  return whileLocked(dirname(target.output), () => buildTarget(target));
}
