import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CallTree, ROOT, TRIMMED_KEY } from '../../profile/call-tree.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { addTrimmed } from '../../profile/trimming.ts';
import { folded, foldedTree, type KeyedStack, SEEDED, treeOf } from '../../test/support/stacks.ts';
import { decodeFunctionTable, encodeFunctionTable } from './function-table.ts';
import { decodeTree, encodeTree } from './tree-blob.ts';

const FEWER_RUNS = { ...SEEDED, numRuns: 60 };

/** Enough for several blocks, with callers in common and weights that tie. */
const manyStacks: fc.Arbitrary<KeyedStack[]> = fc.array(
  fc.tuple(
    fc.array(fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 900 })), { minLength: 1 }),
    fc.oneof(fc.constantFrom(1e7, 2e7), fc.integer({ min: 1, max: 2 ** 32 })),
  ),
  { maxLength: 150, size: 'max' },
);

const tableOf = (stacks: KeyedStack[]) => new FunctionTotals().addTree(treeOf(stacks), () => false);
const rowsOf = (table: FunctionTotals) => table.keys().map((key) => [key, table.self[key], table.total[key]]);

/** Weight is conserved, only moves into `[trimmed]`, and no branch lacks more of it than `maxMissing`. */
function expectTrimmed(tree: CallTree, maxMissing: number, stacks: KeyedStack[]): void {
  const exact = treeOf(stacks);
  const exactTotals = exact.totals();
  const totals = tree.totals();
  expect(totals[ROOT]).toBe(exactTotals[ROOT]);
  const shown = new Float64Array(exact.size + tree.size);
  const placed = [ROOT];
  for (let node = ROOT + 1; node < tree.size; node++) {
    if (tree.keys[node] === TRIMMED_KEY) continue;
    placed[node] = exact.child(placed[tree.parents[node]], tree.keys[node]);
    shown[placed[node]] = totals[node];
  }
  expect(exact.size).toBe(exactTotals.length);
  const missing = exactTotals.map((total, node) => (node === ROOT ? 0 : total - shown[node]));
  expect(Math.min(...missing)).toBe(0);
  expect(Math.max(...missing)).toBeLessThanOrEqual(maxMissing);
}

test('packed trees and function tables add up as their stacks do', () => {
  fc.assert(
    fc.property(manyStacks, manyStacks, (first, second) => {
      const tree = new CallTree();
      const table = new FunctionTotals();
      for (const stacks of [first, second]) {
        expect(decodeTree(encodeTree(treeOf(stacks), 10_000), tree)).toBe(0);
        decodeFunctionTable(encodeFunctionTable(tableOf(stacks)), table);
      }
      expect(foldedTree(tree)).toEqual(folded([...first, ...second]));
      expect(rowsOf(table)).toEqual(rowsOf(tableOf([...first, ...second])));
    }),
    FEWER_RUNS,
  );
});

test('trees that are trimmed, merged, trimmed again and read in part say how much a branch can lack', () => {
  const nodes = fc.integer({ min: 1, max: 600 });
  const bytes = fc.integer({ min: 80, max: 3000 });
  fc.assert(
    fc.property(manyStacks, manyStacks, nodes, nodes, bytes, (first, second, partNodes, wholeNodes, readBytes) => {
      const merged = new CallTree();
      const maxMissing =
        decodeTree(encodeTree(treeOf(first), partNodes), merged) + addTrimmed(merged, treeOf(second), partNodes);
      expectTrimmed(merged, maxMissing, [...first, ...second]);
      const blob = encodeTree(merged, wholeNodes, maxMissing);
      for (const read of [blob, blob.subarray(0, readBytes)]) {
        const tree = new CallTree();
        expectTrimmed(tree, decodeTree(read, tree, blob.length), [...first, ...second]);
      }
    }),
    FEWER_RUNS,
  );
});

test('a branch lacks no more than the heaviest one that was left out', () => {
  const leaves = Array.from({ length: 5000 }, (_, i): KeyedStack => [[1, 2 + i], 1 + i]);
  expect(addTrimmed(new CallTree(), treeOf(leaves), 1001)).toBe(4000);
  expect(decodeTree(encodeTree(treeOf(leaves), 1001), new CallTree())).toBe(4000);
  expect(decodeTree(encodeTree(treeOf(leaves), 1), new CallTree())).toBe(5000);
});

test('the stored formats stay as they were released', () => {
  const stacks: KeyedStack[] = [
    [[1, 2], 30_000_000],
    [[1], 7],
  ];
  expect([...encodeTree(treeOf(stacks), 10)]).toEqual([1, 0, 135, 135, 167, 14, 1, 1, 0, 7, 31, 1, 2, 31, 1]);
  expect([...encodeFunctionTable(tableOf(stacks))]).toEqual([1, 1, 0, 7, 31, 1, 31, 1]);
  expect(() => decodeTree(Uint8Array.of(2, 1), new CallTree())).toThrow('format 2');
});

test('stored blocks still open', () => {
  const deep = Array.from({ length: 70 }, (_, i) => i + 1);
  const kept: KeyedStack[] = [
    [deep, 30_000_000],
    [[1, 90], 7],
  ];
  const tree = new CallTree();
  const treeBlob = '01008987a70e00056362600400010101008987a70e00196362607663e1a11cf0323232b93351036c6264966760670000';
  expect(decodeTree(Buffer.from(treeBlob, 'hex'), tree)).toBe(2);
  expect(foldedTree(tree)).toEqual(folded([...kept, [[1, TRIMMED_KEY], 2]]));
  const table = new FunctionTotals();
  decodeFunctionTable(Buffer.from('010018f3e4e0e0a11cf02e64e4e462e86c5fce27cfc0cec0c40000', 'hex'), table);
  expect(rowsOf(table)).toEqual(rowsOf(tableOf([...kept, [[1, 91], 2]])));
});
