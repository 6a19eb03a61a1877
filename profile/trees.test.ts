import fc from 'fast-check';
import { expect, test } from 'vitest';
import { folded, foldedTree, keyedStacks, plainTotals, SEEDED, treeOf } from '../test/support/stacks.ts';
import { heaviestNodes, inverted, matchesLeftOut, topDown } from './branches.ts';
import { FunctionTotals } from './function-totals.ts';
import { foldRecursion, matchedWeight, removeFrames } from './transforms.ts';

const forAllStacks = (check) => fc.assert(fc.property(keyedStacks, check), SEEDED);
const pathOf = (nodes, index) => (index === 0 ? [] : [...pathOf(nodes, nodes[index].parent), nodes[index].key]);
const foldedNodes = (nodes) =>
  folded(nodes.flatMap(({ self }, index) => (self > 0 ? [[pathOf(nodes, index), self]] : [])));

test('function totals count a recursive function once in each stack', () => {
  forAllStacks((stacks) => {
    const totals = new FunctionTotals().addTree(treeOf(stacks), () => false);
    const table = new Map(totals.keys().map((key) => [key, { self: totals.self[key], total: totals.total[key] }]));
    expect(table).toEqual(plainTotals(stacks));
  });
});

test('a tag leaves its self weight to the function above it', () => {
  const [thread, work, allocated] = [1, 2, 3];
  const totals = new FunctionTotals().addTree(treeOf([[[thread, work, allocated], 5]]), (key) => key !== work);
  expect([totals.self[thread], totals.self[work], totals.self[allocated]]).toEqual([0, 5, 0]);
  expect(totals.total[thread]).toBe(5);
});

test('a search finds each match once: in a chosen node, or in what is left out below one', () => {
  forAllStacks((stacks) => {
    const tree = treeOf(stacks);
    const isMatch = (key) => key === 3;
    const holding = stacks.filter(([keys]) => keys.includes(3));
    expect(matchedWeight(tree, isMatch)).toBe(holding.reduce((total, [, weight]) => total + weight, 0));
    for (const isInverted of [false, true]) {
      const nodes = heaviestNodes((isInverted ? inverted : topDown)(tree), 6);
      const paths = nodes.map((_, index) => pathOf(nodes, index));
      const expected = nodes.map(() => 0);
      for (const [keys, weight] of holding) {
        const shown = isInverted ? keys.toReversed() : keys;
        const last = paths.findLastIndex((path) => path.every((key, depth) => key === shown[depth]));
        if (shown.slice(paths[last].length).includes(3)) expected[last] += weight;
      }
      expect(matchesLeftOut(tree, nodes, isMatch, isInverted)).toEqual(expected);
    }
  });
});

test('removing frames and folding recursion keep all weight', () => {
  forAllStacks((stacks) => {
    const whole = treeOf(stacks).totals()[0];
    expect(removeFrames(treeOf(stacks), (key) => key < 4).totals()[0]).toBe(whole);
    const unfolded = foldRecursion(treeOf(stacks));
    expect(unfolded.totals()[0]).toBe(whole);
    for (const [path] of unfolded.stacks()) expect(new Set(path).size).toBe(path.length);
  });
  expect(foldedTree(foldRecursion(treeOf([[[1, 2, 3, 2, 4], 7]])))).toEqual({ '1;2;4': 7 });
});

test('an inverted tree holds each stack backwards', () => {
  forAllStacks((stacks) => {
    const nodes = heaviestNodes(inverted(treeOf(stacks)), 10_000);
    expect(foldedNodes(nodes)).toEqual(folded(stacks.map(([keys, weight]) => [keys.toReversed(), weight])));
  });
});

test('a node budget keeps the heaviest nodes, with their whole totals', () => {
  forAllStacks((stacks) => {
    const tree = treeOf(stacks);
    const heaviest = [...tree.totals()].sort((a, b) => b - a).slice(0, 10);
    expect(heaviestNodes(topDown(tree), 10).map(({ total }) => total)).toEqual(heaviest);
  });
});

test('a zoom spends the budget below its node', () => {
  const tree = treeOf([
    [[1, 2, 3], 1000],
    [[4, 5, 6], 2],
    [[4, 5, 1], 1],
  ]);
  const nodes = heaviestNodes(topDown(tree), 3, [4, 5]);
  expect(foldedNodes(nodes)).toEqual({ '4;5;6': 2, '4;5;1': 1 });
  expect(nodes[0].total).toBe(1003);
});
