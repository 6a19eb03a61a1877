import { appendFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../runtime/package.ts';
import { AGENT_PATH, defaultJdk, execute } from '../support/jvm.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';
import { nanosIn, readRun, startProfiled } from './profiled-run.ts';

const COMMAND = packagePath('bin/fleetflame');
const copyTo = (folder: string) => fleetflame(['agent-path', '--copy-to', folder]);

test('the copy is open to every user whatever the umask, and an equal one is left alone', async () => {
  const cwd = temporaryFolder();
  const path = join(cwd, 'a/b/libfleetflame.so');
  const { stdout, stderr } = await execute('sh', ['-c', 'umask 077; "$0" agent-path --copy-to a/b', COMMAND], { cwd });
  expect([stdout, stderr]).toEqual([`${path}\n`, expect.stringContaining("one machine's C library")]);
  expect([path, dirname(path), join(cwd, 'a')].map((each) => statSync(each).mode & 0o777)).toEqual([
    0o755, 0o755, 0o755,
  ]);
  expect(readFileSync(path).equals(readFileSync(AGENT_PATH))).toBe(true);
  const { ino } = statSync(path);
  const api = join(dirname(path), 'fleetflame-api.jar');
  const again = await fleetflame(['agent-path', '--api', '--copy-to', dirname(path)]);
  expect([again.stdout, statSync(api).mode & 0o444, statSync(path).ino]).toEqual([`${api}\n`, 0o444, ino]);
});

test('an upgrade makes a new file, and a JVM goes on with the old one', async () => {
  const [folder, spool] = [temporaryFolder(), temporaryFolder()];
  const agentPath = (await copyTo(folder)).stdout.trim();
  appendFileSync(agentPath, 'an older release');
  const { ino } = statSync(agentPath);
  const jvm = await startProfiled(spool, {
    jdk: { ...defaultJdk(), agentPath },
    command: ['Scenes', 'await', 'burn=300'],
  });
  await jvm.printed('waiting');
  expect((await Promise.all([copyTo(folder), copyTo(folder)])).map(({ code }) => code)).toEqual([0, 0]);
  expect(statSync(agentPath).ino).not.toBe(ino);
  expect(readdirSync(folder).filter((name) => name !== 'fleetflame-otel.jar')).toEqual([
    'fleetflame-api.jar',
    'libfleetflame.so',
  ]);
  jvm.resume();
  expect(await jvm.exited).toBe(0);
  expect(nanosIn(readRun(spool, jvm).stacks, 'Scenes.burn')).toBeGreaterThan(0);
});

test.each([
  ['noexec', /noexec mount/],
  ['size=64k', /no space left/],
])('on a mount with %s, it refuses and keeps what was there', async (option, cause) => {
  const script = `mount -t tmpfs -o ${option} tmpfs "$1"; cd "$1"; echo old > libfleetflame.so
    "$0" agent-path --copy-to .; echo $?; ls -A; cat libfleetflame.so`;
  const { stdout, stderr } = await execute('unshare', ['-rm', 'sh', '-c', script, COMMAND, temporaryFolder()]);
  expect([stdout, stderr]).toEqual(['1\nlibfleetflame.so\nold\n', expect.stringMatching(cause)]);
});

test('a folder that -agentpath cannot name, or a file in its place, is refused', async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'file'), '');
  expect(await copyTo(join(folder, 'a=b'))).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('"="'),
  });
  expect(await copyTo(join(folder, 'file'))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Name another folder'),
  });
});
