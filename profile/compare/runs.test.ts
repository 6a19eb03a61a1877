import { randomLcg, randomLogNormal, randomPoisson } from 'd3-random';
import { expect, test } from 'vitest';
import { CallTree, ROOT } from '../call-tree.ts';
import { FrameTable } from '../frame-table.ts';
import { Grouper } from '../grouping.ts';
import { sum, threadTag } from '../model.ts';
import { Narrower } from '../narrowing.ts';
import { gate, runsNeeded } from './gate-verdict.ts';
import { compareRuns } from './runs.ts';

const SAMPLES = { 'shop.Job.parse': 400, 'shop.Job.total': 100, 'shop.Job.write': 500, compile: 1000 };

/** `factors` multiply functions' work in the second side. The machine's speed differs by 2% from run to run. */
async function compared(seed, runs, factors = {}, { isTimed = false, program = SAMPLES } = {}) {
  const source = randomLcg(seed);
  const speed = randomLogNormal.source(source)(0, 0.02);
  const table = new FrameTable();
  const runOf = (side) => {
    const tree = new CallTree();
    const cost = sum(Object.entries(program).map(([name, usual]) => usual * ((side && factors[name]) || 1)));
    const slowness = isTimed ? 2000 / cost : speed();
    let samples = 0;
    for (const [name, usual] of Object.entries(program)) {
      const count = randomPoisson.source(source)(usual * slowness * ((side && factors[name]) || 1))();
      const pool = tree.child(ROOT, table.keyOf(threadTag(name === 'compile' ? 'C2 CompilerThread' : 'main')));
      tree.addSelf(tree.child(pool, table.keyOf({ name, file: '', kind: 'java' })), count * 1e7);
      samples += count;
    }
    return { jvms: 2, elapsedMs: isTimed ? 20_000 : samples * 10, byType: new Map([['cpu', { tree, samples }]]) };
  };
  const sides = [0, 1].map((side) => Array.from({ length: runs }, () => runOf(side)));
  const result = await compareRuns(
    sides,
    'cpu',
    new Grouper(table, new Narrower(table, {}, async () => {}), 'function'),
  );
  const named = result.functions.filter(({ verdict }) => verdict === 'more').map(({ key }) => table.frames[key].name);
  return { ...result, named, outcome: gate(result.regression, 0.05) };
}

const trials = (runs, factors) =>
  Promise.all(Array.from({ length: 40 }, (_, seed) => compared((seed + 1) / 41, runs, factors)));

test('a job that does all its work twice fails', async () => {
  for (const { outcome, total } of await trials(5, { 'shop.Job.parse': 2, 'shop.Job.total': 2, 'shop.Job.write': 2 })) {
    expect(outcome).toBe('fail');
    expect(Math.abs(total.ratio - 2)).toBeLessThan(0.2);
  }
});

test('a method that adds a tenth is named, though the JIT takes as much as all the rest', async () => {
  const results = await trials(5, { 'shop.Job.total': 2 });
  expect(
    results.filter(({ outcome, named }) => outcome === 'fail' && named[0] === 'shop.Job.total').length,
  ).toBeGreaterThanOrEqual(36);
});

test('a rise in the JIT alone is shown, and fails nothing', async () => {
  const results = await trials(5, { compile: 1.5 });
  expect(results.filter(({ outcome }) => outcome === 'fail').length).toBeLessThanOrEqual(2);
  expect(results.filter(({ outcome }) => outcome === 'pass').length).toBeGreaterThan(20);
  for (const { measures } of results) expect(measures[1]).toMatchObject({ name: "The JIT's CPU", verdict: 'more' });
});

test('a job that runs for a fixed time is judged at equal work, and never passes once that is known', async () => {
  const program = { 'shop.Job.parse': 1800, 'shop.Job.total': 60, 'shop.Job.write': 60, 'shop.Job.read': 80 };
  const even = { ...program, 'shop.Job.parse': 200, 'shop.Job.send': 300 };
  const slower = await compared(0.3, 5, { 'shop.Job.parse': 2 }, { isTimed: true, program: even });
  expect(slower).toMatchObject({ outcome: 'fail', named: ['shop.Job.parse'], total: { verdict: 'noise' } });
  expect(slower.regression.confirmed).toBeCloseTo(200 / 700, 1);
  const faster = await compared(0.3, 5, { 'shop.Job.parse': 0.2 }, { isTimed: true, program: even });
  expect(faster).toMatchObject({ outcome: 'unknown', named: [] });
  expect((await compared(0.3, 5, { 'shop.Job.parse': 2 }, { isTimed: true, program })).outcome).not.toBe('pass');

  for (const [frame, advice] of [
    ['shop.Bench_jmhTest.price_thrpt_jmhStub', '-bm ss'],
    ['org.gradle.launcher.daemon.client.DaemonClient.execute', '--no-daemon'],
  ]) {
    const { outcome, regression } = await compared(0.3, 5, {}, { isTimed: true, program: { ...even, [frame]: 50 } });
    expect([outcome, regression.blindSpot]).toEqual(['unknown', expect.stringContaining(advice)]);
  }
});

test('two runs a side never pass, and a wide interval asks for more', async () => {
  expect(await compared(0.5, 2)).toMatchObject({ isJudged: false, outcome: 'unknown', total: { verdict: 'unknown' } });
  expect([runsNeeded(5, 0.1, 0.05), runsNeeded(5, 0.04, 0.05)]).toEqual([20, 6]);
});
