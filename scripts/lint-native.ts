import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../runtime/package.ts';
import {
  execute,
  findJdkHomes,
  findProgram,
  inParallel,
  languageFlags,
  NATIVE_ROOT,
  nativeFiles,
} from './native-toolchain.ts';

const FIXTURE_FOLDERS = ['test/workloads', 'bench/agent/programs'];

async function check(tool: string, args: string[]): Promise<void> {
  await execute(tool, args, { maxBuffer: 1 << 26 }).catch((error: { stdout: string; stderr: string }) => {
    console.error(error.stdout + error.stderr);
    process.exitCode = 1;
  });
}

const [jdkHome] = findJdkHomes();
if (!jdkHome || !findProgram('clang-format') || !findProgram('clang-tidy')) {
  console.error('Linting the agent needs more tools: apt install clang-format clang-tidy default-jdk-headless');
  process.exit(1);
}

const fixtures = FIXTURE_FOLDERS.flatMap((folder) =>
  readdirSync(packagePath(folder)).map((file) => packagePath(folder, file)),
).filter((file) => !file.endsWith('.java'));
const files = [...nativeFiles('.cpp', '.h').map((file) => join(NATIVE_ROOT, file)), ...fixtures];
const formatAction = process.argv.includes('--write') ? ['-i'] : ['--dry-run', '--Werror'];
await check('clang-format', [...formatAction, ...files]);

await inParallel(
  files.filter((file) => file.endsWith('.cpp')),
  (file) =>
    check('clang-tidy', [
      '--quiet',
      `--config-file=${join(NATIVE_ROOT, '.clang-tidy')}`,
      file,
      '--',
      ...languageFlags(jdkHome),
    ]),
);
