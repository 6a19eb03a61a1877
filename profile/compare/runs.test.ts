import { randomLcg, randomLogNormal, randomPoisson } from 'd3-random';
import { expect, test } from 'vitest';
import { CallTree, ROOT } from '../call-tree.ts';
import { FrameTable } from '../frame-table.ts';
import { Grouper } from '../grouping.ts';
import { threadTag } from '../model.ts';
import { Narrower } from '../narrowing.ts';
import { gate, runsNeeded } from './gate.ts';
import { compareRuns } from './runs.ts';

const SAMPLES = { 'shop.Job.parse': 400, 'shop.Job.total': 100, 'shop.Job.write': 500, compile: 1000 };

/** `factors` multiply functions' work in the second side. The machine's speed differs by 2% from run to run. */
async function compared(seed, runs, factors = {}) {
  const source = randomLcg(seed);
  const speed = randomLogNormal.source(source)(0, 0.02);
  const table = new FrameTable();
  const runOf = (side) => {
    const tree = new CallTree();
    const slowness = speed();
    let samples = 0;
    for (const [name, usual] of Object.entries(SAMPLES)) {
      const count = randomPoisson.source(source)(usual * slowness * ((side && factors[name]) || 1))();
      const pool = tree.child(ROOT, table.keyOf(threadTag(name === 'compile' ? 'C2 CompilerThread' : 'main')));
      tree.addSelf(tree.child(pool, table.keyOf({ name, file: '', kind: 'java' })), count * 1e7);
      samples += count;
    }
    return { jvms: 2, elapsedMs: samples * 10, byType: new Map([['cpu', { tree, samples }]]) };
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

test('two runs a side never pass, and a wide interval asks for more', async () => {
  expect(await compared(0.5, 2)).toMatchObject({ isJudged: false, outcome: 'unknown', total: { verdict: 'unknown' } });
  expect([runsNeeded(5, 0.1, 0.05), runsNeeded(5, 0.04, 0.05)]).toEqual([20, 6]);
});
