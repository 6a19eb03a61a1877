// Plain JavaScript: this runs before any package is installed.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modifiedMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modifiedMs('node_modules/.package-lock.json') < modifiedMs('package-lock.json')) {
  process.exitCode = spawnSync('npm', ['ci', '--include=dev'], { stdio: 'inherit' }).status ?? 1;
}
