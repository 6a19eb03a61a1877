import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ByteReader, ByteWriter } from '../../profile/bytes.ts';
import { CallTree, TRIMMED_KEY } from '../../profile/call-tree.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { folded, foldedTree, keyedStacks, SEEDED, treeOf } from '../../test/support/stacks.ts';
import { decodeEntries, encodeEntries } from './entries.ts';
import { decodeFrames, encodeFrames } from './frames.ts';
import { decodeFunctionTable, encodeFunctionTable } from './function-table.ts';
import { decodeTree, encodeTree } from './tree.ts';

function decoded(blob, wholeBytes = blob.length) {
  const tree = new CallTree();
  decodeTree(blob, tree, wholeBytes);
  return tree;
}

test('a varint holds any whole double, also past 2^64', () => {
  const whole = fc.oneof(fc.nat(), fc.maxSafeNat(), fc.double({ min: 0, max: 1e30, noNaN: true }).map(Math.floor));
  fc.assert(
    fc.property(whole, (value) => {
      expect(new ByteReader(new ByteWriter().varint(value).finish()).varint()).toBe(value);
    }),
    SEEDED,
  );
});

test('entries keep the count and the weight of each stack', () => {
  const period = 10_000_000;
  const entry = fc.record({ number: fc.nat(), count: fc.nat(3), oddWeight: fc.option(fc.maxSafeNat()) });
  fc.assert(
    fc.property(fc.array(entry), (entries) => {
      const rows = entries.map(({ number, count, oddWeight }) => [number, oddWeight ?? count * period, count]);
      const [numbers, weights, counts] = [0, 1, 2].map((column) => rows.map((row) => row[column]));
      const read = [];
      decodeEntries(encodeEntries(numbers, counts, weights, period), period, (...row) => read.push(row));
      expect(read).toEqual(rows.toSorted((a, b) => a[0] - b[0]));
    }),
    SEEDED,
  );
});

test('frames keep their function numbers and lines', () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(), fc.nat())), (frames) => {
      const stack = frames.flatMap(([, line], index) => [index, line]);
      const read = [];
      decodeFrames(
        encodeFrames(
          stack,
          frames.map(([number]) => number),
        ),
        (...frame) => read.push(frame),
      );
      expect(read).toEqual(frames);
    }),
    SEEDED,
  );
});

test('packed trees and function tables add up as their stacks do', () => {
  fc.assert(
    fc.property(keyedStacks, keyedStacks, (first, second) => {
      const [tree, totals] = [new CallTree(), new FunctionTotals()];
      for (const stacks of [first, second]) {
        decodeTree(encodeTree(treeOf(stacks), 10_000), tree);
        decodeFunctionTable(encodeFunctionTable(new FunctionTotals().addTree(treeOf(stacks), () => false)), totals);
      }
      const expected = new FunctionTotals().addTree(treeOf([...first, ...second]), () => false);
      const rowsOf = (table) => table.keys().map((key) => [key, table.self[key], table.total[key]]);
      expect(foldedTree(tree)).toEqual(folded([...first, ...second]));
      expect(rowsOf(totals)).toEqual(rowsOf(expected));
    }),
    SEEDED,
  );
});

test('a tree that is trimmed, by budget, by reading its start or twice, moves weight only into [trimmed]', () => {
  fc.assert(
    fc.property(
      keyedStacks,
      fc.integer({ min: 1, max: 60 }),
      fc.integer({ min: 80, max: 900 }),
      (stacks, nodes, bytes) => {
        const blob = encodeTree(treeOf(stacks), nodes);
        const exact = folded(stacks);
        for (const tree of [
          decoded(blob),
          decoded(blob.subarray(0, bytes), blob.length),
          decoded(encodeTree(decoded(blob), 20)),
        ]) {
          expect(tree.totals()[0]).toBe(treeOf(stacks).totals()[0]);
          for (const [path, weight] of tree.stacks())
            if (path[0] !== TRIMMED_KEY) expect(weight).toBe(exact[path.reverse().join(';')]);
        }
      },
    ),
    SEEDED,
  );
});

test('the stored formats stay as they were released', () => {
  const tree = treeOf([
    [[1, 2], 30_000_000],
    [[1], 7],
  ]);
  expect([...encodeEntries([5, 2, 300], [1, 3, 1], [10, 30, 7], 10)]).toEqual([1, 7, 3, 9, 247, 6, 1, 7]);
  expect([...encodeFrames([0, 12, 1, 200], [3, 4])]).toEqual([1, 3, 12, 4, 200, 1]);
  expect([...encodeTree(tree, 10)]).toEqual([1, 0, 135, 135, 167, 14, 1, 1, 0, 7, 31, 1, 2, 31, 1]);
  expect([...encodeFunctionTable(new FunctionTotals().addTree(tree, () => false))]).toEqual([1, 1, 0, 7, 31, 1, 31, 1]);
  expect(() => decoded(Uint8Array.of(2, 1))).toThrow('format 2');
});
