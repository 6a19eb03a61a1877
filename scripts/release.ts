import { hash } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { messageOf, UserError } from '../profile/errors.ts';
import { packagePath, VERSION } from '../runtime/package.ts';
import { buildJars } from './build-jars.ts';
import { buildPortable, PROCESSORS } from './build-portable.ts';
import { execute } from './native-toolchain.ts';
import { thirdPartyNotices } from './notices.ts';

const NAME = `fleetflame-${VERSION}`;
const NOTICES = 'THIRD-PARTY-NOTICES.txt';

/** The files of the package. The library that was compiled for this machine gives way to the portable ones. */
function stage(folder: string, libraries: string[]): void {
  const {
    scripts: _scripts,
    devDependencies: _tools,
    ...manifest
  } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));
  const files: string[] = [
    ...manifest.files.filter((file: string) => !file.endsWith('.so')),
    ...libraries.map((library) => relative(packagePath(), library)),
  ];
  for (const file of [...files, 'README.md']) cpSync(packagePath(file), join(folder, file), { recursive: true });
  writeFileSync(
    join(folder, 'package.json'),
    `${JSON.stringify({ ...manifest, files: [...files, NOTICES] }, null, 2)}\n`,
  );
}

/** Optional packages are left out: they are native code for this machine, and each has a fallback in JavaScript. */
async function addDependencies(folder: string): Promise<void> {
  const released = readFileSync(join(folder, 'package.json'));
  for (const file of ['package.json', 'package-lock.json']) cpSync(packagePath(file), join(folder, file));
  await execute('npm', ['ci', '--omit=dev', '--omit=optional', '--ignore-scripts', '--no-audit', '--prefer-offline'], {
    cwd: folder,
  });
  writeFileSync(join(folder, 'package.json'), released);
}

/** Writes the npm package, the tarball and their checksums, and returns their paths. `dist/` must be built. */
export async function buildRelease(output: string): Promise<string[]> {
  if (!(await buildJars())) throw new UserError('A release must have both jars.');
  const libraries: string[] = [];
  for (const processor of PROCESSORS) libraries.push(await buildPortable(processor));
  const [npmPackage, tarball, checksums] = [`${NAME}.tgz`, `${NAME}-linux.tar.gz`, 'SHA256SUMS'].map((name) =>
    resolve(output, name),
  );
  mkdirSync(output, { recursive: true });
  const scratch = mkdtempSync(join(tmpdir(), 'fleetflame-release-'));
  try {
    const folder = join(scratch, NAME);
    stage(folder, libraries);
    await addDependencies(folder);
    writeFileSync(join(folder, NOTICES), await thirdPartyNotices(folder));
    await execute('npm', ['pack', '--silent', '--pack-destination', resolve(output)], { cwd: folder });
    const ownership = ['--owner=0', '--group=0', '--mode=a+rX,go-w'];
    await execute('tar', ['--create', '--gzip', ...ownership, '--file', tarball, NAME], { cwd: scratch });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  const lines = [npmPackage, tarball].map((path) => `${hash('sha256', readFileSync(path))}  ${basename(path)}\n`);
  writeFileSync(checksums, lines.join(''));
  return [npmPackage, tarball, checksums];
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { values } = parseArgs({ options: { output: { type: 'string', default: packagePath('release') } } });
  console.error('Building the release. The first time, this takes a few minutes…');
  await buildRelease(values.output).then(
    (paths) => console.log(paths.join('\n')),
    (error) => {
      console.error(messageOf(error));
      process.exitCode = 1;
    },
  );
}
