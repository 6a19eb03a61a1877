// Plain JavaScript: this runs when the build tools may be missing.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';

// Installing a git URL globally, npm leaves out the build tools. Without --install-links it also ends, with no error,
// in a link to a clone that it has deleted.
const canInstall = process.env.npm_config_global === 'true' && process.env.npm_config_install_links === 'true';

if (!existsSync('node_modules/tsx') && canInstall) {
  const args = ['ci', '--global=false', '--include=dev', '--ignore-scripts'];
  process.exitCode = spawnSync('npm', args, { stdio: 'inherit' }).status ?? 1;
} else if (!existsSync('node_modules/tsx')) {
  console.error(`Fleetflame cannot be built without its devDependencies, which npm leaves out under --global or --omit=dev.
From a git URL, run "npm install --global --install-links git+URL". In a clone, run "npm ci".`);
  process.exitCode = 1;
}
