import { expect, test } from 'vitest';
import { Differences } from './differences.ts';
import { FlameTree, NO_NODE } from './flame-tree.ts';
import { findMatches, nextMatch } from './matches.ts';
import { walk } from './walk.ts';
import { followKey, zoomKeyOf } from './zoom-key.ts';

/** Each line is a node: indented by depth, with its name, self and total. */
function treeOf(text) {
  const rows = text
    .trim()
    .split('\n')
    .map((line) => ({ depth: line.search(/\S/), cells: line.trim().split(' ') }));
  const names = [...new Set(rows.map(({ cells }) => cells[0]))];
  const nodes = {
    parent: rows.map(({ depth }, index) =>
      rows.findLastIndex((row, other) => other < index && row.depth === depth - 1),
    ),
    name: rows.map(({ cells }) => names.indexOf(cells[0])),
    self: rows.map(({ cells }) => Number(cells[1])),
    total: rows.map(({ cells }) => Number(cells[2])),
  };
  return new FlameTree({ names, kinds: names.map(() => 'java'), nodes });
}

const tree = treeOf(`
total 0 100
 a 10 40
  Parse 10 30
   Parse 20 20
 b 5 60
  Parse 15 15
  c 30 30`);

test('a point finds the frame drawn there, and none in self time or missing detail', () => {
  expect([5, 29, 35, 41, 56, 90].map((offset) => tree.nodeAt(0, 2, offset))).toEqual([2, 2, NO_NODE, 5, 6, NO_NODE]);
  expect(tree.nodeAt(6, 1, 60)).toBe(4);
});

test('weight that the server left out is known', () => {
  expect([tree.omitted(1), tree.omitted(4)]).toEqual([0, 10]);
  expect([tree.isComplete(0), tree.isComplete(1)]).toEqual([false, true]);
});

test('a search counts a recursive stack once', () => {
  expect(findMatches(tree, { search: 'pARs' })).toMatchObject({ weight: 45, stops: [2, 5] });
  expect(findMatches(tree, { search: 'total' }).weight).toBe(0);
});

test('matches in missing detail are marked, and stepped to in order of weight', () => {
  const { answer } = tree;
  const nodes = { ...answer.nodes, matchedBelow: [0, 0, 0, 0, 8, 0, 0] };
  const searched = new FlameTree({ ...answer, nodes }, { search: 'needle' });
  const matches = findMatches(searched, { search: 'needle' });
  expect([...matches.within]).toEqual([1, 0, 0, 0, 1, 0, 0]);
  expect(nextMatch(searched, matches, 0, 1)).toBe(4);

  const parses = findMatches(searched, { search: 'parse' });
  expect([0, 2, 5].map((zoomed) => nextMatch(searched, parses, zoomed, 1))).toEqual([2, 5, 2]);
});

test('a comparison opens zoomed only if its finding would be a sliver', () => {
  const graph = (idle, work) =>
    treeOf(`total 0 ${idle + work + 10}\n idle ${idle} ${idle}\n serve 10 ${work + 10}\n  wait ${work} ${work}`);
  const answer = { method: 'jvms', scale: 1, culprits: [], functions: [{ name: 'wait', verdict: 'more' }] };
  const openingFrame = (idle) => new Differences(graph(idle, 20), graph(idle, 5), false, answer).openingFrame();
  expect([50, 5000].map(openingFrame)).toEqual([0, 2]);
});

test("a comparison opens on its headline's function, though another finding is wider", () => {
  const graph = (work) =>
    treeOf(`total 0 ${100 + 3 * work}\n rest 100 100\n wide ${2 * work} ${2 * work}\n cause ${work} ${work}`);
  const [wide, cause] = ['wide', 'cause'].map((name) => ({ name, verdict: 'more' }));
  const answer = { method: 'jvms', scale: 1, culprits: [cause], functions: [wide, cause] };
  expect(new Differences(graph(5), graph(1), false, answer).widestFinding()).toBe(3);
});

test('arrow keys go to the caller, the widest callee and neighbours under other callers', () => {
  const moves = [
    [2, 'ArrowUp'],
    [4, 'ArrowDown'],
    [2, 'ArrowRight'],
    [2, 'ArrowLeft'],
    [6, 'ArrowDown'],
  ];
  expect(moves.map(([node, key]) => walk(tree, 0, node, key))).toEqual([1, 6, 5, 2, 6]);
  expect(walk(tree, 1, 2, 'ArrowRight')).toBe(2);
  expect(walk(tree, 1, 0, 'ArrowDown')).toBe(1);
});

test('a zoom key finds its frame in another tree, or else the nearest caller', () => {
  const other = treeOf('total 0 9\n b 4 9\n  c 5 5');
  expect(followKey(other, zoomKeyOf(tree, 6))).toEqual({ node: 2, isFound: true });
  expect(followKey(other, zoomKeyOf(tree, 5))).toEqual({ node: 1, isFound: false });
});

test('zoom keys in old links keep their meaning', () => {
  expect(zoomKeyOf(tree, 6)).toMatchInlineSnapshot(`"qb3dqawr7w"`);
});
