import { copyFileSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { compileWorkloads } from '../support/jvm.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';
import { startOnPostgres } from '../support/server.ts';

const RUNS = [1, 2, 3];

/** A script that starts two JVMs, as a build does. */
async function job(...args) {
  const java = `java -Xmx64m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp ${await compileWorkloads()} Job`;
  return ['--options', 'interval=4ms', '--', 'sh', '-c', `${java} 1 && ${java} ${args.join(' ')}`];
}

test('recorded runs are read and compared with no server, and imported as they are', async () => {
  const cwd = temporaryFolder();
  const run = (...args) => fleetflame(args, { cwd });
  const json = async (...args) => JSON.parse((await run(...args, '--json')).stdout);
  const record = async (file, ...args) => run('record', '--output', file, ...(await job(...args)));
  const [bases, changes] = ['base', 'change'].map((side) => RUNS.map((index) => `${side}-${index}.pb.gz`));
  for (const index of RUNS.keys()) {
    const both = await Promise.all([record(bases[index], 30), record(changes[index], 150)]);
    expect(both).toMatchObject([{ code: 0, stderr: expect.stringContaining('in 2 JVMs') }, { code: 0 }]);
  }

  const table = await json('top', 'alloc', '--own', '--by', 'line', '--file', changes[0]);
  expect(table.functions[0]).toMatchObject({ function: 'Job.work', line: 10 });
  expect(table.functions[0].self / 2 ** 20).toBeCloseTo(151, -2);
  expect((await run('export', changes[0], '--focus', 'Job.work')).stdout).toMatch(/^Job\.work \d+$/m);

  const sides = ['--base-file', ...bases, ...changes.flatMap((file) => ['--file', file]), '--fail-above', '5'];
  const failed = await run('diff', ...sides, '--markdown');
  expect(failed).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/\*\*Failed.*`Allocated` \| more.*`Job\.work` \| more/s),
  });
  const few = await run('diff', '--base-file', bases[0], '--file', bases[1], '--fail-above', '500');
  expect(few).toMatchObject({ code: 3, stdout: expect.stringContaining('It needs at least 3 runs a side') });

  const server = await startOnPostgres();
  expect((await run('import', changes[0], '--service', 'job', '--url', server.url)).code).toBe(0);
  expect(await server.get('functions', { query: 'alloc' })).toMatchObject({
    total: table.total,
    samples: table.samples,
  });

  for (const [version, steps] of [
    ['1', 30],
    ['2', 150],
  ]) {
    const flags = ['--service', 'build', '--server', server.grpcAddress, '--label', `version=${version}`];
    await Promise.all(RUNS.map(async () => run('run', ...flags, ...(await job(steps)))));
  }
  const versions = ['alloc{version="2"}', '--base', 'alloc{version="1"}', '--url', server.url, '--fail-above', '5'];
  const stored = await json('diff', ...versions);
  expect(stored).toMatchObject({ gate: 'fail', per: 'run', runs: { base: 3, query: 3 }, query: { jvms: 6 } });
  expect(stored.culprits[0]).toMatchObject({ name: 'Job.work', verdict: 'more' });
  expect(stored.runs.measures.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['CPU without the JIT', 'Allocated', 'Elapsed']),
  );
  expect(await json('diff', ...versions, '--per', 'second')).toMatchObject({ per: 'second' });

  expect((await record('failed.pb.gz', 1, 7)).code).toBe(7);
  copyFileSync(join(cwd, bases[0]), join(cwd, 'copy.pb.gz'));
  writeFileSync(join(cwd, 'stale.pb.gz'), 'of an earlier run');
  const refusals = await Promise.all([
    run('diff', ...sides, '--file', 'failed.pb.gz'),
    run('diff', ...sides, '--file', 'copy.pb.gz'),
    run('top', 'calls', '--file', bases[0]),
    run('record', '--output', 'stale.pb.gz', '--', 'true'),
  ]);
  expect(refusals.map(({ code, stderr }) => `${code} ${stderr}`)).toEqual(
    [/^2 .*ended with code 7/, /^2 .*given twice/, /^1 .*Name one of: alloc, cpu/, /^1 .*no JVM started/].map(
      (pattern) => expect.stringMatching(pattern),
    ),
  );
  expect(existsSync(join(cwd, 'stale.pb.gz'))).toBe(false);
});
