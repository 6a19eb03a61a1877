import { realpathSync } from 'node:fs';
import { packagePath } from '../../runtime/package.ts';
import { temporaryFolder } from '../support/process.ts';

/**
 * A command prefix that gives what follows its own users, pids and empty /tmp, as a container has. `setUp` is shell
 * text that runs first. Killing the prefix's process kills all inside.
 */
export function inContainer(setUp = 'true'): string[] {
  const needed = [packagePath(), packagePath('node_modules'), process.execPath.replace(/\/bin\/node$/, '')];
  const kept = needed.map((path) => realpathSync(path)).filter((path) => path.startsWith('/tmp/'));
  const tmp = temporaryFolder();
  const script = [
    `mount -t tmpfs tmpfs '${tmp}'`,
    ...kept.map((path) => `mount --mkdir --rbind '${path}' '${tmp}${path.slice('/tmp'.length)}'`),
    `mount --rbind '${tmp}' /tmp`,
    setUp,
    'exec "$@"',
  ];
  const namespaces = ['--user', '--map-root-user', '--pid', '--mount', '--mount-proc', '--kill-child'];
  return ['unshare', ...namespaces, 'sh', '-ec', script.join('\n'), 'sh'];
}
