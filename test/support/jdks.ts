import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { findJdkHomes, findProgram } from '../../scripts/native-toolchain.ts';
import { CACHE, condaPackage } from './conda.ts';
import { execute, folderOnce, type Jdk, jdkAt } from './jvm.ts';

export const JDK_VERSIONS = [8, 11, 17, 21, 25];

export const OPENTELEMETRY_AGENT = 'io.opentelemetry.javaagent:opentelemetry-javaagent:2.34.0';
const ASYNC_PROFILER = 'tools.profiler:async-profiler:4.5';

function required(program: string, purpose: string): string {
  const path = findProgram(program);
  if (!path) throw new Error(`Install ${program}: it is needed to ${purpose}.`);
  return path;
}

/** The machine's JDK of that version, or else conda-forge's, installed into the cache. */
export async function findJdk(version: number): Promise<Jdk> {
  const installed = findJdkHomes()
    .map(jdkAt)
    .find((jdk) => jdk.version === version);
  if (installed) return installed;

  const prefix = await condaPackage(`jdk-${version}`, `openjdk=${version}`);
  return { home: existsSync(join(prefix, 'lib/jvm')) ? join(prefix, 'lib/jvm') : prefix, version };
}

/** The path of a jar from Maven Central, given as `group:artifact:version[:jar:classifier]`. */
export async function mavenJar(coordinates: string): Promise<string> {
  const [, artifact, version, , classifier] = coordinates.split(':');
  const folder = await folderOnce(join(CACHE, 'maven', coordinates.replaceAll(':', '-')), (partial) =>
    execute(
      required('mvn', `fetch ${coordinates}`),
      ['-q', '-B', 'dependency:copy', `-Dartifact=${coordinates}`, `-DoutputDirectory=${partial}`],
      { cwd: partial },
    ),
  );
  return join(folder, `${[artifact, version, classifier].filter(Boolean).join('-')}.jar`);
}

/** Unpacks the entries of a zip file that start with `prefix`, once. */
export function unpacked(zip: string, prefix: string, name: string): Promise<string> {
  const jar = join(findJdkHomes()[0], 'bin/jar');
  return folderOnce(join(CACHE, 'unpacked', name), (folder) => execute(jar, ['xf', zip, prefix], { cwd: folder }));
}

/** The JVM argument that starts async-profiler on per-thread timers. */
export async function asyncProfilerArg(options: string): Promise<string> {
  const platform = `linux-${process.arch}`;
  const folder = await unpacked(await mavenJar(ASYNC_PROFILER), platform, ASYNC_PROFILER.replaceAll(':', '-'));
  return `-agentpath:${join(folder, platform, 'libasyncProfiler.so')}=start,event=ctimer,${options}`;
}
