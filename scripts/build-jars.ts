import { createHash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { builtJarPath, JARS, type JarName } from '../agent/host/jars.ts';
import { packagePath, VERSION } from '../runtime/package.ts';
import { execute, findJdkHomes, runMaven } from './native-toolchain.ts';

const SOURCES = packagePath('agent/java');
const FOLDERS: Record<JarName, string[]> = { api: ['api'], otel: ['api/fleetflame/internal', 'otel'] };
const QUICK_START = ['-J-XX:TieredStopAtLevel=1', '-J-XX:+UseSerialGC'];

function filesOf(name: JarName): string[] {
  return FOLDERS[name].flatMap((folder) =>
    readdirSync(join(SOURCES, folder), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .sort(),
  );
}

async function compile(name: JarName, scratch: string): Promise<string> {
  const [jdkHome] = findJdkHomes();
  if (!jdkHome) throw new Error(`it needs ${JARS[name].needs}`);
  const classes = join(scratch, 'classes');
  const libraries = join(scratch, 'libraries');
  mkdirSync(classes);
  if (name === 'otel') {
    await runMaven(join(SOURCES, 'otel'), ['dependency:copy-dependencies', `-DoutputDirectory=${libraries}`]);
    cpSync(join(SOURCES, 'otel/META-INF'), join(classes, 'META-INF'), { recursive: true });
  }
  const isJdk8 = !existsSync(join(jdkHome, 'lib/modules'));
  await execute(join(jdkHome, 'bin/javac'), [
    ...QUICK_START,
    ...(isJdk8 ? [] : ['--release', '8']),
    ...['-g', '-encoding', 'UTF-8', '-cp', `${libraries}/*`, '-d', classes],
    ...filesOf(name).filter((file) => file.endsWith('.java')),
  ]);
  const manifest = join(scratch, 'manifest');
  const moduleName = name === 'api' ? 'fleetflame' : 'fleetflame.otel';
  writeFileSync(manifest, `Automatic-Module-Name: ${moduleName}\nImplementation-Version: ${VERSION}\n`);
  const jar = join(scratch, JARS[name].file);
  await execute(join(jdkHome, 'bin/jar'), [...QUICK_START, 'cfm', jar, manifest, '-C', classes, '.']);
  return jar;
}

async function buildJar(name: JarName): Promise<boolean> {
  const output = builtJarPath(name);
  const sources = createHash('sha256').update(VERSION);
  for (const file of filesOf(name)) sources.update(readFileSync(file));
  const stamp = sources.digest('hex');
  const stampFile = `${output}.sources`;
  if (existsSync(output) && existsSync(stampFile) && readFileSync(stampFile, 'utf8') === stamp) return true;

  mkdirSync(packagePath('build'), { recursive: true });
  const scratch = mkdtempSync(packagePath('build', 'jar-'));
  try {
    // A running JVM may be reading the old one.
    renameSync(await compile(name, scratch), output);
    writeFileSync(stampFile, stamp);
    return true;
  } catch (error) {
    console.error(`${JARS[name].title} was not built: ${(error as Error).message}\nAll else works without it.`);
    rmSync(output, { force: true });
    return false;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** Builds the jars that are out of date. For one that cannot be built, it says why and returns false. */
export async function buildJars(): Promise<boolean> {
  return (await Promise.all([buildJar('api'), buildJar('otel')])).every(Boolean);
}

if (process.argv[1] === fileURLToPath(import.meta.url) && !(await buildJars())) process.exitCode = 1;
