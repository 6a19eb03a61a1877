import { randomLcg, randomNormal, randomPoisson } from 'd3-random';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { simulate } from '../../bench/compare/simulation.ts';
import { CallTree, ROOT } from '../call-tree.ts';
import { FrameTable } from '../frame-table.ts';
import { FunctionTotals } from '../function-totals.ts';
import { sum } from '../model.ts';
import { compare } from './compare.ts';
import { isFinding } from './comparison.ts';
import { warmUpFor } from './design.ts';
import { gate } from './gate-verdict.ts';
import { discoveryThreshold } from './noise.ts';
import { releasesOf } from './releases.ts';
import { Tally } from './tally.ts';

/** Stacks with their cost in percent of a usual JVM. */
type Program = Record<string, number>;

const REST: Program = Object.fromEntries([20, 15, 12, 10, 8, 6, 5, 4].map((cost, i) => [`main;work;rest${i}`, cost]));

/** Compares two fleets of JVMs that each differ from their program by chance. */
function compared(before: Program | Program[], after: Program | Program[], settings = {}) {
  const { traffic = 1, requests = [], seed = 0.3, omitted = 0, method = 'jvms' } = settings;
  const source = randomLcg(seed);
  const [normal, poisson] = [randomNormal.source(source)(), randomPoisson.source(source)];
  const table = new FrameTable();
  const [base, query] = [before, after].map((programs, index) => {
    const side = { observed: new Tally(), tree: new CallTree(), loads: [], requests: requests[index] };
    side.observed.omittedShare = index === 0 ? omitted : 0;
    for (const program of Array.isArray(programs) ? programs : Array(10).fill(programs)) {
      const tree = new CallTree();
      const load = 600 * (index === 1 ? traffic : 1) * Math.exp(0.1 * normal());
      for (const [stack, cost] of Object.entries(program)) {
        const keys = stack.split(';').map((name) => table.keyOf({ name, file: '', kind: 'unknown' }));
        const leaf = keys.reduce((parent, key) => tree.child(parent, key), ROOT);
        tree.addSelf(leaf, poisson(cost * load * Math.exp(0.05 * normal()))());
      }
      const weight = sum(tree.self);
      side.observed.add({ weight, samples: weight, functions: new FunctionTotals().addTree(tree, table.isTag) });
      side.tree.graft(tree, (key, parent) => side.tree.child(parent, key));
      side.loads.push({ weight, exposure: 600 });
    }
    return side;
  });
  const result = compare(base, query, table, { method, isTimed: true });
  const texts = (rows) => rows.map(({ key, verdict }) => `${verdict} ${table.frames[key].name}`);
  return {
    ...result,
    table,
    found: texts(result.functions.filter(isFinding)),
    starts: texts(result.culprits),
    row: (name) => result.functions.find(({ key }) => key === table.find(name)),
  };
}

test('on simulated fleets, equals rarely differ and half a point in 2,000 functions is found first', () => {
  const variants = [1, 2].map((traffic) => ({ name: '', spread: 0.1, jvms: [10, 10], traffic }));
  for (const { falseAlarms, foundFirst, covered } of simulate(variants, 40)) {
    expect(falseAlarms).toBeLessThanOrEqual(2);
    expect(foundFirst).toBeGreaterThanOrEqual(36);
    expect(covered).toBeGreaterThanOrEqual(34);
  }
});

test('a function that grows is named, and neither its callers nor the others', () => {
  const { found, starts, row } = compared({ ...REST, 'main;a;b;slow': 20 }, { ...REST, 'main;a;b;slow': 120 });
  expect([found, starts]).toEqual([['more slow'], ['more slow']]);
  expect(row('slow').change).toBeCloseTo(1, 1);
});

test('a function that holds most of the weight does not make the others less', () => {
  const others = { 'main;b': 20, 'main;c': 10 };
  expect(compared({ ...others, 'main;a': 70 }, { ...others, 'main;a': 140 }).found).toEqual(['more a']);
  expect(compared({ 'main;a': 70, 'main;b': 30 }, { 'main;a': 140, 'main;b': 30 }).found).toEqual(['more a']);
});

test.each([1, 1.5])(
  'a function with many light callees does not outvote the rest, at %s times the traffic',
  (traffic) => {
    const program = (cost) => ({
      ...REST,
      ...Object.fromEntries(Array.from({ length: 100 }, (_, i) => [`main;encode;part${i}`, cost])),
    });
    const { starts, found, regression } = compared(program(0.2), program(0.3), { traffic });
    expect([starts, found.filter((text) => text.startsWith('less'))]).toEqual([['more encode'], []]);
    expect(gate(regression, 0.05)).toBe('fail');
  },
);

test('a function that is all of the weight is not called noise when it grows', () => {
  const { row, regression, total } = compared({ 'main;lock': 10 }, { 'main;lock': 50 });
  expect(row('lock')).toMatchObject({ verdict: 'unknown', caveat: 'alone', change: total.ratio - 1 });
  expect(gate(regression, 0.5)).toBe('unknown');
  expect(compared({ 'main;lock': 10 }, { 'main;lock': 10 }).row('lock').verdict).toBe('noise');
});

test('more traffic is no regression, unless the requests say that there was none', () => {
  const busier = compared(REST, REST, { traffic: 2 });
  expect(busier).toMatchObject({ found: [], starts: [], total: { verdict: 'unknown' } });
  expect(busier.total.ratio).toBeCloseTo(2, 0);
  expect(compared(REST, REST, { traffic: 2, requests: [1000, 2000] })).toMatchObject({
    found: [],
    total: { verdict: 'noise' },
  });
  const slower = compared(REST, REST, { traffic: 2, requests: [1000, 1000] });
  expect(slower.total.verdict).toBe('more');
  expect(slower.found).toHaveLength(8);
  expect(gate(slower.regression, 0.5)).toBe('fail');
});

test('background work is not blamed when traffic falls', () => {
  const { found, row } = compared({ ...REST, gc: 10 }, { ...REST, gc: 20 }, { traffic: 0.5 });
  expect([found, row('gc').caveat]).toEqual([[], 'steady']);
});

test('a change spread over library code starts at the code that calls it', () => {
  const leaves = (above, cost) =>
    Object.fromEntries(
      Array.from({ length: 40 }, (_, i) => [`${above};java.util.Regex.compile;java.util.Regex.part${i}`, cost]),
    );
  const before = { ...REST, 'main;shop.Rules.best': 3, ...leaves('main;shop.Rules.load', 0.01) };
  const { starts, found, culprits } = compared(before, {
    ...before,
    ...leaves('main;shop.Rules.best;shop.Rules.reload', 0.1),
  });
  expect([starts, found]).toEqual([['more shop.Rules.reload'], []]);
  expect(culprits[0].change).toBeCloseTo(4 / 83.4, 2);
});

test('a rise in libraries starts at the one method of our own that calls them', () => {
  const parse = 'shop.Main.run;shop.Orders.parse';
  const usual = { ...REST, [parse]: 20, 'shop.Main.run;shop.Orders.save': 10 };
  const built = { [`${parse};com.fasterxml.ObjectMapper.<init>`]: 9, [`${parse};java.util.Pattern.compile`]: 5 };
  const { starts, culprits, table } = compared(usual, { ...usual, ...built });
  expect(starts).toEqual(['more shop.Orders.parse']);
  expect(culprits[0].change).toBeCloseTo(14 / 110, 1);
  expect(culprits[0].through.map((key) => table.frames[key].name)).toEqual([
    'com.fasterxml.ObjectMapper.<init>',
    'java.util.Pattern.compile',
  ]);

  const slight = compared(usual, { ...usual, [`${parse};java.util.Pattern.compile`]: 1 });
  const [{ low, high }] = slight.culprits;
  expect([slight.starts, low < 1 / 110, high > 1 / 110]).toEqual([['more shop.Orders.parse'], true, true]);
  const everywhere = (cost) => ({
    ...usual,
    ...Object.fromEntries([1, 2, 3].map((i) => [`shop.Page.show${i};org.slf4j.Logger.info`, cost])),
    ...Object.fromEntries([1, 2, 3].map((i) => [`shop.Page.show${i}`, 5])),
  });
  expect(compared(everywhere(1), everywhere(3)).starts).toEqual(['more org.slf4j.Logger.info']);
});

test('two changes under one caller are two culprits', () => {
  const program = (cost) => ({ ...REST, 'main;both': 6, 'main;both;a': 1.2 * cost, 'main;both;b': cost });
  expect(compared(program(2), program(6)).starts).toEqual(['more a', 'more b']);
});

test('a method that is inlined, or no longer, is no finding', () => {
  const apart = { ...REST, 'main;outer': 4, 'main;outer;inner': 6, 'main;outer;inner;leaf': 5 };
  const inlined = { ...REST, 'main;outer': 10, 'main;outer;leaf': 5 };
  for (const { found, starts, row } of [compared(apart, inlined), compared(inlined, apart)]) {
    expect([found, starts, row('outer').caveat, row('inner').caveat]).toEqual([[], [], 'moved', 'moved']);
  }
  expect(compared(apart, { ...inlined, 'main;outer': 25 }).found).toEqual(['more outer']);
});

test('with few JVMs, a change that could hide in the noise of its caller is not judged', () => {
  const program = (outer, inner) => ({ ...REST, 'main;outer': outer, 'main;outer;inner': inner });
  const byBlocks = (before, after) => compared(Array(2).fill(before), Array(2).fill(after), { method: 'time-blocks' });
  const [inlined, apart] = [program(12, 0), program(10, 2)];
  for (const { found, starts, row, regression } of [byBlocks(inlined, apart), byBlocks(apart, inlined)]) {
    expect([found, starts, row('inner')]).toMatchObject([[], [], { verdict: 'unknown', caveat: 'quirk' }]);
    expect(gate(regression, 0.01)).toBe('unknown');
  }
  expect(byBlocks(inlined, program(12, 10)).found).toEqual(['more inner']);
  expect(byBlocks(program(0.5, 0), program(0.5, 2)).found).toEqual(['more inner']);
});

test('a function that only a few JVMs run is no finding', () => {
  const after = Array.from({ length: 10 }, (_, jvm) => (jvm < 2 ? { ...REST, 'main;odd': 20 } : REST));
  expect(compared(REST, after).found).toEqual([]);
});

test('a lone canary is held against the spread of the rest', () => {
  const usual = { ...REST, 'main;slow': 5 };
  expect(compared(usual, [usual]).found).toEqual([]);
  expect(compared(usual, [{ ...usual, 'main;slow': 10 }]).found).toEqual(['more slow']);
});

test('what a source may have left out is no finding', () => {
  const after = { ...REST, 'main;light': 0.4 };
  expect(compared(REST, after).found).toEqual(['more light']);
  expect(compared(REST, after, { omitted: 0.005 }).found).toEqual([]);
});

test('the gate passes only what it could have caught', () => {
  const { regression } = compared({ ...REST, 'main;slow': 20 }, { ...REST, 'main;slow': 30 });
  expect([0.05, 0.2].map((limit) => gate(regression, limit))).toEqual(['fail', 'pass']);
  expect(gate(compared(REST, REST).regression, 0.001)).toBe('unknown');
  expect(gate(compared(REST, REST, { method: 'none' }).regression, 0.5)).toBe('unknown');
});

test('for any programs, figures are finite and a finding lies outside its interval of noise', () => {
  const stack = fc.array(fc.constantFrom(...'abcde'), { minLength: 1, maxLength: 4 }).map((names) => names.join(';'));
  const fleet = fc.array(fc.dictionary(stack, fc.constantFrom(0, 0.001, 1, 50), { maxKeys: 6 }), { maxLength: 5 });
  const method = fc.constantFrom('jvms', 'time-blocks', 'none');
  const property = fc.property(fleet, fleet, method, (before, after, method) => {
    const { functions, culprits, scale, total } = compared(before, after, { method });
    const rows = [...functions, ...culprits];
    const numbers = [scale, ...[total ?? {}, ...rows].flatMap(Object.values)].filter(
      (value) => typeof value === 'number',
    );
    expect(numbers.filter((value) => !Number.isFinite(value))).toEqual([]);
    for (const { low, high } of rows.filter(isFinding)) expect(low * high).toBeGreaterThanOrEqual(0);
  });
  fc.assert(property, { seed: 7, numRuns: 300 });
});

test('the discovery threshold steps up past a p-value that fails alone', () => {
  expect(discoveryThreshold([0.9, 0.02, 0.024, 0.5], 0.05)).toBe(0.024);
  expect(discoveryThreshold([0.9, 0.04], 0.05)).toBeLessThan(0);
});

test('warm-up shrinks only if both sides are young', () => {
  expect(warmUpFor([[30_000], [45_000]])).toBe(10_000);
  expect(warmUpFor([[30_000], [3_600_000]])).toBe(120_000);
  expect(warmUpFor([[Infinity], [Infinity]])).toBe(120_000);
});

test('a release follows the version that ran last in its environment, even after a rollback', () => {
  const life = (env, version, firstMs, lastMs) => ({ serviceId: 1, type: 'cpu', env, version, firstMs, lastMs });
  const lives = [
    life('prod', '1.9', 0, 90),
    life('prod', '1.10', 0, 20),
    life('prod', '2', 80, 99),
    life('test', '3', 50, 60),
  ];
  expect(releasesOf(lives).map(({ version, previous }) => `${previous.version} ${version}`)).toEqual([
    '1.9 1.10',
    '1.9 2',
  ]);
});
