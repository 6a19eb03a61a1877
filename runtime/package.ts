import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

const require = createRequire(import.meta.url);
const root = dirname(require.resolve('fleetflame/package.json'));

export const VERSION: string = require('fleetflame/package.json').version;

/** A path inside the package, whether the caller runs from source or from `dist/`. */
export function packagePath(...parts: string[]): string {
  return join(root, ...parts);
}

/** A path inside the folder where Fleetflame keeps this user's state. */
export function userStatePath(name: string): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'fleetflame', name);
}
