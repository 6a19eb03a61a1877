import { execFile } from 'node:child_process';
import { existsSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packagePath } from '../runtime/package.ts';

const SOURCE_FOLDERS = ['agent', 'cli', 'demo', 'profile', 'proto', 'runtime', 'scripts', 'services', 'store', 'web'];
const STAMP = packagePath('dist', '.built');

async function run(tool: string, ...args: string[]): Promise<void> {
  const { stdout, stderr } = await promisify(execFile)(packagePath('node_modules', '.bin', tool), args, {
    cwd: packagePath(),
  });
  process.stderr.write(stdout + stderr);
}

function isStale(): boolean {
  if (!existsSync(STAMP) || !existsSync(packagePath('build', 'libfleetflame.so'))) return true;
  const builtMs = statSync(STAMP).mtimeMs;
  return SOURCE_FOLDERS.map((folder) => packagePath(folder)).some((folder) =>
    readdirSync(folder, { recursive: true, encoding: 'utf8' }).some(
      (file) => statSync(join(folder, file)).mtimeMs > builtMs,
    ),
  );
}

async function buildTypeScript(): Promise<void> {
  await run('buf', 'generate', '--template', 'proto/buf.gen.yaml', 'proto');
  await run('vite', 'build', '--logLevel', 'warn');
  await run('vite', 'build', 'web', '--logLevel', 'warn');
}

if (!process.argv.includes('--if-stale') || isStale()) {
  console.error('Building Fleetflame…');
  await Promise.all([buildTypeScript(), run('tsx', 'scripts/build-native.ts')]);
  writeFileSync(STAMP, '');
}
