import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { sum } from '../../profile/model.ts';
import { compileWorkloads, defaultJdk, execute } from '../support/jvm.ts';
import { fleetflame, startFleetflame, temporaryFolder } from '../support/process.ts';
import { ScriptedIngest } from './scripted-ingest.ts';
import { brokenServer, testDaemon } from './support.ts';

let scenes: string[];
beforeAll(async () => {
  const classes = await compileWorkloads();
  scenes = [join(defaultJdk().home, 'bin/java'), `-Dnatives=${classes}/libnatives.so`, '-cp', classes, 'Scenes'];
});

const samplesIn = (ingest: ScriptedIngest) => sum(ingest.windows.flatMap(({ counts }) => counts));
const spoolsIn = (folder: string) => readdirSync(folder).filter((name) => name.startsWith('fleetflame-run-'));

test('run passes on streams and the exit code, says only how to select the profile, and leaves no spool', async () => {
  const [ingest, TMPDIR] = [await new ScriptedIngest().start(), temporaryFolder()];
  const flags = ['--server', ingest.address, '--service', 'a, b', '--label', 'env=100%', '--label', 'k8s.zone=b'];
  const run = startFleetflame(['run', ...flags, '--', ...scenes, 'await', 'burn=300', 'exit=7'], { env: { TMPDIR } });
  await run.waitForOutput(/waiting/);
  run.child.stdin?.write('\n');
  expect([await run.exited, run.stdout, run.stderr]).toEqual([
    7,
    'waiting\n',
    `fleetflame: Select this profile with cpu{service_name="a, b", invocation="${ingest.windows[0].labels.invocation}"}\n`,
  ]);
  expect(ingest.windows[0]).toMatchObject({ service: 'a, b', labels: { env: '100%', 'k8s.zone': 'b' } });
  expect(samplesIn(ingest)).toBeGreaterThan(25);
  expect(ingest.statuses.at(-1)).toMatchObject({ transient: true, stopping: true });
  expect(spoolsIn(TMPDIR)).toEqual([]);
});

test('a script that starts java is profiled too, and a signal reaches it', async () => {
  const [ingest, TMPDIR] = [await new ScriptedIngest().start(), temporaryFolder()];
  const script = join(TMPDIR, 'start.sh');
  writeFileSync(script, '#!/bin/sh\n"$@" burn=100\nexec "$@" burn=100 await\n', { mode: 0o755 });
  const run = startFleetflame(['run', '--server', ingest.address, script, ...scenes], { env: { TMPDIR } });
  await run.waitForOutput(/waiting/);
  expect(await run.stop('SIGTERM')).toBe(143);
  expect(run.stderr.match(/^fleetflame: \w+/gm)).toEqual(['fleetflame: Select']);
  expect(new Set(ingest.windows.map(({ service, labels }) => `${service} ${labels.pid}`)).size).toBe(2);
  expect(ingest.windows[0].service).toBe('Scenes');
});

test('a JVM that writes a class archive, and so cannot start with an agent, is attached to', async () => {
  const [ingest, TMPDIR] = [await new ScriptedIngest().start(), temporaryFolder()];
  const [jar, archive] = [join(TMPDIR, 'scenes.jar'), join(TMPDIR, 'scenes.jsa')];
  await execute(join(defaultJdk().home, 'bin/jar'), ['cf', jar, '-C', await compileWorkloads(), '.']);
  // The shell stays, so that the JVM is not the command itself.
  const script = `'${scenes[0]}' -XX:ArchiveClassesAtExit=${archive} -cp ${jar} Scenes await burn=300 exit=7; exit $?`;
  const run = startFleetflame(['run', '--server', ingest.address, 'sh', '-c', script], { env: { TMPDIR } });
  await expect.poll(() => ingest.statuses.at(-1)?.jvms).toMatchObject([{ attachedLate: true }]);
  run.child.stdin?.write('\n');
  expect(await run.exited).toBe(7);
  expect(run.stderr).toMatch(
    /^fleetflame: -XX:ArchiveClassesAtExit does not go with -agentpath.*\nfleetflame: Select.*\n$/,
  );
  expect(samplesIn(ingest)).toBeGreaterThan(25);
  await execute(scenes[0], ['-Xshare:on', `-XX:SharedArchiveFile=${archive}`, '-cp', jar, 'Scenes']);
});

test('with the server away, run says where the profile is kept, and a daemon delivers it from there', async () => {
  const flags = ['--server', await brokenServer(), '--service', 'late', '--label', 'env=ci', '--wait', '1s'];
  const { code, stderr } = await fleetflame(['run', ...flags, ...scenes, 'burn=300'], {
    env: { TMPDIR: temporaryFolder() },
  });
  const [, spool] =
    /^fleetflame: Cannot deliver to .* run: fleetflame agent --spool (\S+) --server \S+\n$/.exec(stderr) ?? [];
  expect([code, stderr]).toEqual([0, expect.stringContaining(`kept in ${spool}`)]);

  const ingest = await new ScriptedIngest().start();
  await (await testDaemon(ingest.address, spool)).daemon.flush(60_000);
  expect(ingest.windows[0]).toMatchObject({ service: 'late', labels: { env: 'ci' } });
  expect(samplesIn(ingest)).toBeGreaterThan(25);
});

test('after a crash in a walk, the next run of that service is in safepoint mode', async () => {
  const [ingest, TMPDIR] = [await new ScriptedIngest().start(), temporaryFolder()];
  const [java, ...rest] = scenes;
  const run = ['run', '--server', ingest.address, '--service', 'fragile', java, '-XX:-CreateCoredumpOnCrash'];
  const crash = [`-XX:ErrorFile=${TMPDIR}/crash.log`, ...rest, 'faultInWalk', 'burn=20000'];
  const crashed = await fleetflame([...run, ...crash], { env: { TMPDIR } });
  expect(crashed.code).not.toBe(0);
  expect(crashed.stderr).toContain('ended abruptly');
  expect((await fleetflame([...run, ...rest, 'burn=100'], { env: { TMPDIR } })).code).toBe(0);
  expect(ingest.windows.at(-1)?.labels.sampling_mode).toBe('safepoint');
});

test('bad commands, flags and agent options are named', async () => {
  const run = ['run', '--server', (await new ScriptedIngest().start()).address];
  const cases: [string[], number, RegExp][] = [
    [[...run, 'no-such-program'], 127, /^fleetflame: Cannot run no-such-program: it was not found.*\n$/],
    [[...run, '--options', 'interval=soon', ...scenes], 0, /interval=soon[\s\S]*Nothing was profiled/],
    [[...run, '--strict', 'true'], 1, /Nothing was profiled.*\n.*because of --strict/],
    [[...run, '--strict', 'sh', '-c', 'exit 5'], 5, /Nothing was profiled.*\n$/],
    [
      ['run', '--server', await brokenServer(), '--wait', '1s', '--strict', ...scenes, 'burn=100'],
      1,
      /is kept in.*\n.*because of --strict/,
    ],
    [[...run, '--label', 'pid=1', 'true'], 1, /label pid/],
    [['run', '--server', 'http://localhost:4040', 'true'], 1, /--server.*no scheme/],
    [['agent', '--spool', temporaryFolder(), '--spool-max-age', '15d'], 1, /--spool-max-age.*14d/],
  ];
  const results = await Promise.all(cases.map(([args]) => fleetflame(args, { env: { TMPDIR: temporaryFolder() } })));
  expect(results).toMatchObject(cases.map(([, code, message]) => ({ code, stderr: expect.stringMatching(message) })));
});
