import { createHash } from 'node:crypto';
import {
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
import { packagePath } from '../runtime/package.ts';
import { execute, findJdkHomes, PROBES_FOLDER, runMaven } from './native-toolchain.ts';

const SOURCES = packagePath('agent/probes');
const NOT_BUILT = '// Not built.\n""\n';

function filesIn(folder: string, ending: RegExp): Buffer[] {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => ending.test(name));
  return names.sort().map((name) => readFileSync(join(folder, name)));
}

/** Class files as a C++ string literal: each is its length in four bytes, least first, and then its bytes. */
function literalOf(classes: Buffer[]): string {
  const lines = classes.map((bytes) => {
    const length = Buffer.alloc(4);
    length.writeUInt32LE(bytes.length);
    return `"${[...length, ...bytes].map((byte) => `\\${byte.toString(8)}`).join('')}"\n`;
  });
  return lines.join('');
}

async function compile(folder: string): Promise<Buffer[]> {
  const scratch = mkdtempSync(join(folder, 'maven-'));
  try {
    await runMaven(SOURCES, [`-Doutput=${scratch}`, 'compiler:compile', 'jar:jar', 'shade:shade']);
    const [jdkHome] = findJdkHomes();
    const unpacked = join(scratch, 'unpacked');
    mkdirSync(unpacked);
    await execute(join(jdkHome, 'bin/jar'), ['xf', '../probes.jar', 'java', 'fleetflame'], { cwd: unpacked });
    return filesIn(unpacked, /\.class$/);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/**
 * Writes `classes.inc`, which the agent embeds, unless it is up to date. Where the probes cannot be built, it says why,
 * writes one with no classes and returns false.
 */
export async function buildProbes(folder: string = PROBES_FOLDER): Promise<boolean> {
  const output = join(folder, 'classes.inc');
  const sources = Buffer.concat(filesIn(SOURCES, /\.java$|^pom\.xml$/));
  const stamp = `// From sources ${createHash('sha256').update(sources).digest('hex')}\n`;
  if (existsSync(output) && readFileSync(output, 'utf8').startsWith(stamp)) return true;

  mkdirSync(folder, { recursive: true });
  const text = await compile(folder).then(
    (classes) => stamp + literalOf(classes),
    (error: Error) => {
      console.error(`The probes were not built: ${error.message}\nAll but call counts works without them.`);
      return NOT_BUILT;
    },
  );
  // Other builds may be reading it, and what was built from an equal file stays up to date.
  if (!existsSync(output) || readFileSync(output, 'utf8') !== text) {
    writeFileSync(`${output}.${process.pid}`, text);
    renameSync(`${output}.${process.pid}`, output);
  }
  return text !== NOT_BUILT;
}

if (process.argv[1] === fileURLToPath(import.meta.url) && !(await buildProbes())) process.exitCode = 1;
