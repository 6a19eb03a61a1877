import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { packagePath, VERSION } from '../../runtime/package.ts';
import { buildPortable, PROCESSORS } from '../../scripts/build-portable.ts';
import { buildRelease } from '../../scripts/release.ts';
import { ScriptedIngest } from '../host/scripted-ingest.ts';
import { testJvm, uniqueService } from '../host/support.ts';
import { compileWorkloads, defaultJdk, execute } from '../support/jvm.ts';
import { freePort, Process, temporaryFolder } from '../support/process.ts';

const SLOW_MS = 900_000;
const NOBODY = 65534;
// What "npm run" adds would let an installed package borrow the clone's tools and settings.
const userEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
  ),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
};

/** Runs the demo, and a program of our own beside it, as a new user would. */
async function expectDemoAndRun(command: string): Promise<void> {
  const cwd = temporaryFolder();
  const start = (...args: string[]) => new Process(command, args, { cwd, env: { TMPDIR: cwd, PATH: userEnv.PATH } });
  const grpcPort = await freePort();
  const demo = start('demo', '--http-port', '0', '--grpc-port', `${grpcPort}`);
  onTestFinished(async () => void (await demo.stop()));
  await expect.poll(() => demo.stdout + demo.stderr, { timeout: 300_000 }).toContain('dashboard is at');
  const [, url] = await demo.waitForOutput(/dashboard is at (\S+)\/#key=/);
  const [, script] = /src="(.*?\.js)"/.exec(await (await fetch(url)).text());
  expect((await fetch(new URL(script, url))).headers.get('content-type')).toContain('javascript');

  const java = [join(defaultJdk().home, 'bin/java'), '-cp', await compileWorkloads(), 'Scenes', 'burn=300'];
  const run = start('run', '--service', 'mine', '--server', `127.0.0.1:${grpcPort}`, '--wait', '2m', '--', ...java);
  expect([await run.exited, run.stderr]).toEqual([
    0,
    expect.stringMatching(/^fleetflame: Select .*\nfleetflame: See it at .*\n$/),
  ]);
  const functions = async () => (await fetch(`${url}/api/v1/functions?query=cpu&limit=5000`)).text();
  await expect.poll(functions).toMatch(/^(?=.*"Scenes\.burn")(?=.*"shop\.checkout\.)/);
  expect(await demo.stop('SIGINT')).toBe(0);
}

// npm builds a git URL's clone, packs it and installs the result, so this is also the test of "npm pack".
test('installed from a git URL, demo and run work, and an agent for another machine is refused', {
  timeout: SLOW_MS,
}, async () => {
  // The files as they are now, committed or not.
  const repository = temporaryFolder();
  const git = (...args: string[]) => execute('git', args, { cwd: repository });
  await git('init');
  await git(`--work-tree=${packagePath()}`, 'add', '--all');
  await git('-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '--no-gpg-sign', '-m', 'Test');
  const prefix = temporaryFolder();
  const install = ['install', '--global', '--install-links', '--prefix', prefix, `git+file://${repository}`];
  await execute('npm', [...install, '--prefer-offline', '--no-audit'], { cwd: prefix, env: userEnv });
  const command = join(prefix, 'bin/fleetflame');
  await expectDemoAndRun(command);

  cpSync(await buildPortable('arm64'), (await execute(command, ['agent-path'])).stdout.trim());
  for (const args of [['agent-path'], ['run', '--', 'true']]) {
    await expect(execute(command, args)).rejects.toThrow(/does not suit this machine.*built for arm64/);
  }
});

test('without the build tools, as under --global from a git URL, npm is stopped with advice', async () => {
  const check = execute(process.execPath, [packagePath('scripts/ensure-tools.js')], { cwd: temporaryFolder() });
  await expect(check).rejects.toThrow('--install-links git+URL');
});

describe('a release', () => {
  const [output, root] = [temporaryFolder(), temporaryFolder()];
  const current = join(root, 'current');
  const command = join(current, 'bin/fleetflame');
  beforeAll(async () => {
    const [, tarball] = await buildRelease(output);
    await execute('tar', ['-xzf', tarball, '-C', root]);
    symlinkSync(`fleetflame-${VERSION}`, current);
  }, SLOW_MS);

  test('has true checksums, and no native code but the portable agents', async () => {
    await execute('sha256sum', ['--check', 'SHA256SUMS'], { cwd: output });
    for (const archive of [`fleetflame-${VERSION}.tgz`, `fleetflame-${VERSION}-linux.tar.gz`]) {
      const { stdout } = await execute('tar', ['-tzf', join(output, archive)], { maxBuffer: 1 << 26 });
      expect(stdout.match(/\/.*\.(so|node)$/gm).sort()).toEqual(
        PROCESSORS.map((processor) => `/build/linux-${processor}/libfleetflame.so`).sort(),
      );
      expect(stdout.match(/\/build\/[^/]*\.jar$/gm)?.sort()).toEqual([
        '/build/fleetflame-api.jar',
        '/build/fleetflame-otel.jar',
      ]);
    }
  });

  test('has the licences of its packages, of the dashboard and of what its agent holds, in both archives', async () => {
    const notices = readFileSync(join(current, 'THIRD-PARTY-NOTICES.txt'), 'utf8');
    const { dependencies } = JSON.parse(readFileSync(join(current, 'package.json'), 'utf8'));
    for (const name of [...Object.keys(dependencies), 'react-dom', 'uplot', "LLVM's libcxx\n", 'Zig '])
      expect(notices).toContain(`\n## ${name}`);
    expect(notices).toMatch(/^## asm-[^#]*Copyright .* INRIA[^#]*Redistributions in binary form/m);
    expect(notices).not.toMatch(/^## (vitest|typescript) /m);
    const { stdout } = await execute('tar', ['-tzf', join(output, `fleetflame-${VERSION}.tgz`)]);
    expect(stdout).toContain('package/THIRD-PARTY-NOTICES.txt');
    expect(stdout).not.toContain('node_modules');
  });

  test('runs the demo and a program from its tarball', { timeout: SLOW_MS }, () => expectDemoAndRun(command));

  test("has a systemd unit that is valid, and whose commands and rights can attach to another user's JVM", async () => {
    const unit = readFileSync(join(current, 'deploy/systemd/fleetflame-agent.service'), 'utf8').replaceAll(
      '/opt/fleetflame',
      root,
    );
    const unitFile = join(temporaryFolder(), 'fleetflame-agent.service');
    writeFileSync(unitFile, unit);
    expect((await execute('systemd-analyze', ['verify', unitFile])).stderr).not.toContain('fleetflame');

    const [service, spool, classes] = [uniqueService(), temporaryFolder(), temporaryFolder()];
    cpSync(await compileWorkloads(), classes, { recursive: true });
    await execute('chmod', ['1777', spool, classes]);
    const isRoot = process.geteuid?.() === 0;
    const jvm = await testJvm({
      classPath: [classes],
      cwd: classes,
      env: { OTEL_SERVICE_NAME: service },
      command: ['Scenes', 'await', 'burn=300'],
      wrapper: isRoot ? ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'] : [],
    });
    await jvm.printed('waiting');

    const setting = (name: string) => new RegExp(`^${name}=-?(.*)`, 'm').exec(unit)[1].split(' ');
    const kept = setting('CapabilityBoundingSet').map((name) => `+${name.slice('CAP_'.length).toLowerCase()}`);
    const rights = ['--no-new-privs', ...(isRoot ? [`--bounding-set=-all,${kept}`] : [])];
    const { stdout, stderr } = await execute('setpriv', [...rights, ...setting('ExecStartPre')]);
    expect([stdout, stderr]).toEqual([`${root}/lib/libfleetflame.so\n`, '']);
    const ingest = await new ScriptedIngest().start();
    const env = {
      FLEETFLAME_SERVER: ingest.address,
      FLEETFLAME_SPOOL: spool,
      FLEETFLAME_STATE: temporaryFolder(),
      FLEETFLAME_ATTACH: `pid=${jvm.pid}`,
      FLEETFLAME_OPTIONS: `spool=${spool},window=200ms`,
    };
    const daemon = new Process('setpriv', [...rights, ...setting('ExecStart')], { env });
    await expect
      .poll(() => (ingest.windows.length > 0 ? ingest.windows[0].service : daemon.stderr + daemon.stdout))
      .toBe(service);
    jvm.resume();
    expect([await jvm.exited, await daemon.stop()]).toEqual([0, 0]);
  });
});
