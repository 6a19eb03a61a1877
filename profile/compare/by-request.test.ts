import { randomLcg, randomLogNormal, randomPoisson } from 'd3-random';
import { expect, test } from 'vitest';
import { simulateRequests, TRAFFICS } from '../../bench/compare/request-simulation.ts';
import { CallTree, ROOT } from '../call-tree.ts';
import { FrameTable } from '../frame-table.ts';
import { isFinding } from './comparison.ts';
import { mergedTree, slowAgainstUsual } from './slow.ts';

test('on simulated fleets, a change of mix is no finding, and a rise in one endpoint is found and named', () => {
  const rates = simulateRequests({ jvms: [6, 6], traffic: TRAFFICS.shifted }, 6);
  expect(rates.falseAlarms).toBe(0);
  expect(rates.found).toBeGreaterThanOrEqual(5);
});

test('slow requests rarely differ from others that are like them, however skewed, and a few show a large wait', () => {
  const table = new FrameTable();
  const keys = Array.from({ length: 30 }, (_, index) => table.keyOf({ name: `f${index}`, file: '', kind: 'java' }));
  const source = randomLcg(0.4);
  const skewed = randomLogNormal.source(source)(0, 1.2);
  const requestsOf = (count: number, wait = 0): CallTree[] =>
    Array.from({ length: count }, () => {
      const tree = new CallTree();
      for (const key of keys) {
        const mean = skewed() / key + (key === keys[9] ? wait * skewed() : 0);
        tree.addSelf(tree.child(ROOT, key), randomPoisson.source(source)(mean)());
      }
      return tree;
    });
  const groupOf = (trees: CallTree[]) => ({ requests: trees.length, tree: mergedTree(trees), sampleWeight: 1 });
  const usual = groupOf(requestsOf(2000));
  const found = (slow: CallTree[]): number[] =>
    slowAgainstUsual(groupOf(slow), slow, usual, table)
      .functions.filter(isFinding)
      .map(({ key }) => key);
  const alarms = Array.from({ length: 100 }, (_, trial) => found(requestsOf([1, 3, 10, 30][trial % 4]))).flat();
  expect(alarms.length).toBeLessThanOrEqual(3);
  expect(found(requestsOf(3, 30))).toEqual([keys[9]]);
});
