import { spawnSync } from 'node:child_process';

/** Debian packages that the tests, linters and benchmarks start. */
const PACKAGES = [
  'chromium',
  'clang-format',
  'clang-tidy',
  'default-jdk-headless',
  'g++',
  'maven',
  'musl',
  'pgbouncer',
  'postgresql',
  'python3-pip',
  'redis-server',
  'strace',
  'systemd',
  ...(process.arch === 'x64' ? ['qemu-user'] : []),
];

function isInstalled(name: string): boolean {
  return spawnSync('dpkg-query', ['--status', name], { encoding: 'utf8' }).stdout?.includes('install ok installed');
}

function aptGet(...args: string[]): boolean {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  return spawnSync('apt-get', args, { stdio: 'inherit', env }).status === 0;
}

const missing = PACKAGES.filter((name) => !isInstalled(name));
if (missing.length > 0) {
  const install = ['install', '-y', '--no-install-recommends', ...missing];
  if (!(process.getuid?.() === 0 && aptGet('update') && aptGet(...install))) {
    console.error(`The tests need Debian packages that are missing. Install them with:

  sudo apt-get update && sudo apt-get ${install.join(' ')}
`);
    process.exitCode = 1;
  }
}
