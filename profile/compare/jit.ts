// The JIT's CPU decays for hours after a start, whatever the code does. So it must not offset a rise in the rest.
import { type CallTree, ROOT } from '../call-tree.ts';
import type { FrameTable } from '../frame-table.ts';
import type { FunctionTotals } from '../function-totals.ts';
import { showsJit } from '../grouping.ts';
import { deepestMatches } from '../transforms.ts';
import type { Load } from './comparison.ts';

/** From a table that has pools as well as functions, since either may be missing. */
export function jitWeightOf(totals: FunctionTotals, { frames, isTag }: FrameTable): number {
  let ofPools = 0;
  let ofFunction = 0;
  for (const key of totals.keys()) {
    if (!showsJit(frames[key])) continue;
    if (isTag(key)) ofPools += totals.total[key];
    else ofFunction = Math.max(ofFunction, totals.total[key]);
  }
  return Math.max(ofPools, ofFunction);
}

/** The functions whose self weight lies mostly in the JIT's stacks. */
export function jitFunctions(trees: CallTree[], { frames }: FrameTable): Set<number> {
  const isJit = frames.map(showsJit);
  const balance = new Float64Array(frames.length);
  for (const tree of isJit.includes(true) ? trees : []) {
    const inside = deepestMatches(tree, (key) => isJit[key]);
    for (let node = ROOT + 1; node < tree.size; node++)
      balance[tree.keys[node]] += inside[node] > ROOT ? tree.self[node] : -tree.self[node];
  }
  return new Set([...balance.keys()].filter((key) => balance[key] > 0));
}

export function withoutJit(loads: Load[]): Load[] {
  return loads.map(({ weight, jit = 0, exposure }) => ({ weight: weight - jit, exposure }));
}
