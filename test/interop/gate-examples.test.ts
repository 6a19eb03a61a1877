import { cpSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../runtime/package.ts';
import { condaPackage } from '../support/conda.ts';
import { findJdk } from '../support/jdks.ts';
import { execute } from '../support/jvm.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';

async function copyOf(example) {
  const cwd = temporaryFolder();
  cpSync(packagePath('examples', example), cwd, { recursive: true });
  const { home } = await findJdk(17);
  const PATH = [packagePath('bin'), join(home, 'bin'), process.env.PATH].join(delimiter);
  return { cwd, env: { ...process.env, JAVA_HOME: home, PATH } };
}

async function recorded(place, command) {
  const { code, stderr } = await fleetflame(['record', '--output', 'run.pb.gz', '--', ...command], place);
  expect(code, stderr).toBe(0);
  const { stdout } = await fleetflame(['top', 'run.pb.gz', '--own', '--json', '--limit', '1000'], place);
  return { jvms: Number(/in (\d+) JVM/.exec(stderr)[1]), names: JSON.parse(stdout).functions.map(({ name }) => name) };
}

test("the gate's script runs Maven in two checkouts, and says that one run a side is too few", async () => {
  const place = await copyOf('invoices');
  const command = ['mvn', '-q', '-B', '-Dinvoices=20000', 'test'];
  await execute(command[0], command.slice(1), place);
  const gate = execute(packagePath('examples/gate.sh'), ['.', '.', ...command], {
    ...place,
    env: { ...place.env, RUNS: '1' },
  });
  await expect(gate).rejects.toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/at least 3 runs a side.*in 2 JVMs/s),
  });
});

test("JMH's fork is recorded", async () => {
  const place = await copyOf('jmh');
  await execute('mvn', ['-q', '-B', 'compile', 'dependency:copy-dependencies'], place);
  const run = await recorded(place, ['java', '-cp', 'target/classes:target/dependency/*', 'org.openjdk.jmh.Main']);
  expect(run).toMatchObject({ jvms: 2, names: expect.arrayContaining(['invoices.PriceBenchmark.grossPrice']) });
});

test("Gradle's test worker is recorded", async () => {
  const gradle = join(await condaPackage('gradle-9', 'gradle=9'), 'bin/gradle');
  const run = await recorded(await copyOf('invoices'), [
    gradle,
    '--no-daemon',
    '-q',
    '-Pinvoices=20000',
    'test',
    '--rerun',
  ]);
  expect(run.names).toContain('invoices.Invoice.parse');
}, 400_000);
