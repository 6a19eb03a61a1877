// Plain JavaScript: this runs when the build tools may be missing.
import { existsSync } from 'node:fs';

if (!existsSync('node_modules/tsx')) {
  console.error(`Fleetflame cannot be built without its devDependencies, which npm leaves out under --global or --omit=dev.
From a git URL, run "npm pack git+URL", and then "npm install --global" with the file that it makes.
In a clone, run "npm ci".`);
  process.exitCode = 1;
}
