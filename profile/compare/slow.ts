// What an endpoint's slow requests did that its other requests did not.
import { CallTree } from '../call-tree.ts';
import type { FrameTable } from '../frame-table.ts';
import { FunctionTotals } from '../function-totals.ts';
import { sum } from '../model.ts';
import { judgeFunctions, ranked } from './compare.ts';
import type { Change } from './comparison.ts';
import type { ShareNoise } from './noise.ts';
import { type Column, Tally } from './tally.ts';

/** The stakes of the test below. A low one finds what few of the requests do, and a high one needs few requests. */
const STAKES = [0.05, 0.5, 0.9];
const STANDARD_ERRORS = 1.96;

export interface RequestGroup {
  requests: number;
  /** Of all of them together, with no tags. */
  tree: CallTree;
  /** The usual weight of one sample. */
  sampleWeight: number;
}

const totalsOf = (tree: CallTree): FunctionTotals => new FunctionTotals().addTree(tree, () => false);

/**
 * Durations are too skewed, and slow requests too few, for a t-test. But if a function's mean weight in a slow request
 * were at most `usual`, then the product of (1 − stake + stake × weight / usual) over requests would have a mean of at
 * most one, whatever the distribution. So one over that product is a p-value.
 */
function noiseOf(base: Tally, query: Tally, column: Column, unit: number, each: CallTree[], count: number): ShareNoise {
  const errorOf = (tally: Tally, key: number): number => Math.sqrt(tally.share(column, key) / tally.samples);
  const mostUsual = (key: number): number =>
    (base.share(column, key) + 2 * errorOf(base, key) + 3 / base.samples) * unit;
  const gains = new Map<number, number[]>();
  for (const tree of each) {
    const totals = totalsOf(tree);
    for (const key of totals.keys()) {
      const times = totals[column][key] / mostUsual(key);
      const logs = gains.get(key);
      gains.set(
        key,
        STAKES.map((stake, index) => (logs?.[index] ?? 0) + Math.log1p((stake * times) / (1 - stake))),
      );
    }
  }
  const pValue = (key: number): number => {
    const products = STAKES.map((stake, index) =>
      Math.exp((gains.get(key)?.[index] ?? 0) + count * Math.log(1 - stake)),
    );
    return Math.min(1, STAKES.length / sum(products));
  };
  return {
    base,
    query,
    column,
    pValue,
    isOneSided: () => false,
    margin: (key) => STANDARD_ERRORS * Math.hypot(errorOf(base, key), errorOf(query, key)),
  };
}

/**
 * `each` holds the slow requests' trees one by one; those with no sample need none. Only rises are returned, and every
 * share is of the weight of one slow request, which must not be zero.
 */
export function slowAgainstUsual(
  slow: RequestGroup,
  each: CallTree[],
  usual: RequestGroup,
  table: FrameTable,
): { functions: Change[]; culprits: Change[] } {
  const unit = sum(slow.tree.self) / slow.requests;
  const [base, query] = [usual, slow].map(({ requests, tree, sampleWeight }) =>
    new Tally().add({ weight: requests * unit, samples: (requests * unit) / sampleWeight, functions: totalsOf(tree) }),
  );
  const scale = { factor: 1, sharedVariance: 0 };
  const { selves, culprits } = judgeFunctions(
    {
      base: { observed: base },
      query: { observed: query },
      scales: { observed: scale, shown: scale },
      noiseOf: (column) => noiseOf(base, query, column, unit, each, slow.requests),
      trees: () => [
        { tree: usual.tree, sharePerWeight: 1 / base.weight },
        { tree: slow.tree, sharePerWeight: 1 / query.weight },
      ],
    },
    table,
    { method: 'jvms', namesLibraries: true },
  );
  return { functions: ranked(selves.filter(({ change }) => change > 0)), culprits };
}

export function mergedTree(trees: CallTree[]): CallTree {
  const merged = new CallTree();
  for (const tree of trees) merged.graft(tree, (key, parent) => merged.child(parent, key));
  return merged;
}
