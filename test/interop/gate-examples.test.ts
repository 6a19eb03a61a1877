import { cpSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { readProfileFile } from '../../cli/views/profile-files.ts';
import { blindSpotIn } from '../../profile/compare/blind-spots.ts';
import { packagePath } from '../../runtime/package.ts';
import { condaPackage } from '../support/conda.ts';
import { findJdk } from '../support/jdks.ts';
import { execute } from '../support/jvm.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';

/** Halves the CPU that a build tool takes to start. */
const QUICK_START = '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC';

async function copyOf(example) {
  const cwd = temporaryFolder();
  cpSync(packagePath('examples', example), cwd, { recursive: true });
  const { home } = await findJdk(17);
  const PATH = [packagePath('bin'), join(home, 'bin'), process.env.PATH].join(delimiter);
  return {
    cwd,
    env: { ...process.env, JAVA_HOME: home, JAVA_TOOL_OPTIONS: QUICK_START, PATH, TMPDIR: temporaryFolder() },
  };
}

async function recorded(place, command) {
  const { code, stderr } = await fleetflame(['record', '--output', 'run.pb.gz', '--', ...command], place);
  expect(code, stderr).toBe(0);
  const { run, profiles } = readProfileFile(join(place.cwd, 'run.pb.gz'));
  const { functions } = profiles.find(({ type }) => type === 'cpu').profile;
  return { jvms: run.jvms, names: functions.map(({ name }) => name), blindSpot: blindSpotIn(functions) };
}

test("the gate's script runs Maven in two checkouts, and says that one run a side is too few", async () => {
  const { cwd, env } = await copyOf('invoices');
  const command = ['mvn', '-q', '-B', '-Dinvoices=5000', 'test'];
  const gate = execute(packagePath('examples/gate.sh'), ['.', '.', ...command], { cwd, env: { ...env, RUNS: '1' } });
  await expect(gate).rejects.toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/at least 3 runs a side.*in 2 JVMs/s),
  });
});

test("JMH's fork is recorded, and a mode of fixed time is told from single shots", async () => {
  const place = await copyOf('jmh');
  await execute('mvn', ['-q', '-B', 'compile', 'dependency:copy-dependencies'], place);
  const jmh = ['java', '-cp', 'target/classes:target/dependency/*', 'org.openjdk.jmh.Main', '-i', '1'];
  const shots = await recorded(place, jmh);
  expect([shots.jvms, shots.blindSpot]).toEqual([2, undefined]);
  expect(shots.names).toContain('invoices.PriceBenchmark.grossPrice');
  const timed = await recorded(place, [...jmh, '-bm', 'thrpt', '-bs', '1', '-r', '300ms']);
  expect(timed.blindSpot).toContain('JMH ran for a fixed time');
});

test("Gradle's test worker is recorded", async () => {
  const gradle = join(await condaPackage('gradle-9', 'gradle=9'), 'bin/gradle');
  const command = [gradle, '--no-daemon', '-q', '-Pinvoices=20000', 'test', '--rerun'];
  const { names, blindSpot } = await recorded(await copyOf('invoices'), command);
  expect(names).toContain('invoices.Invoice.parse');
  expect(blindSpot).toBeUndefined();
}, 400_000);
