// A rise in a library starts, for the people who can change it, in the method of their own that calls it.
import { NONE, ROOT } from '../call-tree.ts';
import { groupBy } from '../lists.ts';
import { sum } from '../model.ts';
import { deepestMatches } from '../transforms.ts';
import type { Change } from './comparison.ts';
import type { ScaledTrees } from './inlining.ts';

/** A caller answers for a library's change if it holds this much of it. */
const MOST_OF_CHANGE = 2 / 3;

interface Calls {
  /** For each library's culprit, its change beneath each own function. Of nested ones, the outer counts. */
  byCaller: Map<number, Map<number, number>>;
  /** For each own function, the change of the stacks in which it is the deepest own one. */
  direct: Map<number, number>;
}

function callsOf(trees: ScaledTrees, foreign: number[], isOwn: (key: number) => boolean): Calls {
  const calls: Calls = { byCaller: new Map(foreign.map((key) => [key, new Map()])), direct: new Map() };
  const add = (sums: Map<number, number> | undefined, key: number, change: number): unknown =>
    sums?.set(key, (sums.get(key) ?? 0) + change);
  for (const [side, { tree, sharePerWeight }] of trees.entries()) {
    const { parents, keys, self, size } = tree;
    const owners = deepestMatches(tree, isOwn);
    const outermost = new Int32Array(size).fill(NONE);
    for (let node = ROOT + 1; node < size; node++) {
      const above = outermost[parents[node]];
      const top = above === NONE && calls.byCaller.has(keys[node]) ? node : above;
      outermost[node] = top;
      if (self[node] === 0) continue;
      const change = (side === 0 ? -1 : 1) * self[node] * sharePerWeight;
      if (owners[node] > ROOT) add(calls.direct, keys[owners[node]], change);
      if (top !== NONE && owners[top] > ROOT) add(calls.byCaller.get(keys[top]), keys[owners[top]], change);
    }
  }
  return calls;
}

/** The caller's row. If its total is lost in noise, or holds other changes too, the figures are those of the parts. */
function rowOfCaller(caller: Change, parts: Change[], ofParts: number, direct: number): Change {
  const [{ verdict }] = parts;
  if (caller.verdict === verdict && direct / caller.change >= MOST_OF_CHANGE) return caller;
  const margin = Math.hypot(...parts.map(({ change, high = 0 }) => high - change));
  const width = (margin * ofParts) / sum(parts.map(({ change }) => change));
  const pValue = Math.min(...parts.map((part) => part.pValue ?? 1));
  return {
    ...caller,
    verdict,
    caveat: undefined,
    pValue,
    change: ofParts,
    low: ofParts - width,
    high: ofParts + width,
  };
}

/** Replaces the culprits in others' code that one own function calls with that function. All changed the same way. */
export function blameOwnCallers(
  culprits: Change[],
  totals: Change[],
  trees: ScaledTrees,
  isOwn: (key: number) => boolean,
): Change[] {
  const foreign = culprits.filter(({ key }) => !isOwn(key));
  if (foreign.length === 0) return culprits;
  const { byCaller, direct } = callsOf(
    trees,
    foreign.map(({ key }) => key),
    isOwn,
  );
  const totalOf = new Map(totals.map((row) => [row.key, row]));
  const callerOf = ({ key, change }: Change): Change | undefined => {
    const [caller = NONE] = [...(byCaller.get(key) ?? [])].find(([, part]) => part / change >= MOST_OF_CHANGE) ?? [];
    return totalOf.get(caller);
  };
  const kept = new Map(culprits.map((row) => [row.key, row]));
  for (const [caller, parts] of groupBy(foreign, callerOf)) {
    if (!caller) continue;
    const ofParts = sum(parts.map(({ key }) => byCaller.get(key)?.get(caller.key) ?? 0));
    // One that only swapped one library for another has not changed.
    if (caller.change / ofParts < 1 / 3) continue;
    const row = kept.get(caller.key) ?? rowOfCaller(caller, parts, ofParts, direct.get(caller.key) ?? 0);
    for (const { key } of parts) kept.delete(key);
    kept.set(row.key, { ...row, through: parts.map(({ key }) => key) });
  }
  return [...kept.values()];
}
