// Finds the functions of the service's own code that hold the rises of one measure.
import { sum } from '../model.ts';
import type { Measure } from './ledger.ts';
import type { Bar } from './rise.ts';
import { addedIn, type Cell, type Change, type Judge, risesBy } from './site-judge.ts';

/** Functions of one measure that are tested, largest rise first. */
const MOST_TRIED = 5;
/** A function, a caller or a call holds a rise if it has this much of it. */
const HELD_SHARE = 0.7;
/** A caller takes its callee's place only if it grew nearly as steeply: else it merely has two causes beneath it. */
const STEEPNESS_KEPT = 0.85;

export interface CodeChange extends Change {
  cells: Cell[];
  /** Absent if the stacks have no own code. */
  function?: string;
  /** The own function through which it came, if there is one such. */
  caller?: string;
  /** Whether the function has other callers too. */
  isShared: boolean;
  /** The one call out of own code that holds it, if one does. */
  call?: string;
}

const steepness = (cells: Cell[]): number => addedIn(cells) / sum(cells.map(({ weight }) => weight));

function described(change: Change, cells: Cell[], name: string | undefined): CodeChange {
  const holder = (keyOf: (cell: Cell) => string | undefined): string | undefined => {
    const [first] = risesBy(cells, keyOf);
    return first && first.added >= HELD_SHARE * change.added ? first.key || undefined : undefined;
  };
  const callerOf = ({ path }: Cell): string | undefined => path[path.indexOf(name ?? '') - 1];
  return {
    ...change,
    cells,
    function: name,
    caller: holder(callerOf),
    isShared: new Set(cells.map(callerOf)).size > 1,
    call: holder(({ path, call }) => (path.at(-1) === name ? call : undefined)),
  };
}

/** Largest first. Rises that add less than `leastAdded` to the whole query are passed over. */
export function findChanges(
  judge: Judge,
  measure: Measure,
  all: Cell[],
  barOf: (endpoints: string[]) => Bar,
  leastAdded = 0,
): CodeChange[] {
  const changes: CodeChange[] = [];
  let open = all;
  const test = (cells: Cell[], name: string | undefined): CodeChange | undefined => {
    const change = addedIn(cells) >= leastAdded ? judge.test(measure, cells, barOf) : undefined;
    return change && described(change, cells, name);
  };
  /** Goes up the callers of the heaviest stack for as long as they hold much more of a rise. */
  const widened = (leaf: Cell[], found?: CodeChange): CodeChange | undefined => {
    let best = found;
    let current = leaf;
    for (const name of risesBy(leaf, ({ path }) => path)[0]?.key.toReversed() ?? []) {
      const wider = open.filter(({ path }) => path.includes(name));
      if (HELD_SHARE * addedIn(wider) < addedIn(current)) continue;
      if (best && steepness(wider) < STEEPNESS_KEPT * steepness(best.cells)) break;
      best = test(wider, name) ?? best;
      current = wider;
    }
    return best;
  };

  const names = risesBy(all, ({ path }) => path.at(-1))
    .slice(0, MOST_TRIED)
    .map(({ key }) => key);
  // Functions that rose by themselves go first, so that no caller is blamed for them.
  for (const isSpread of [false, true]) {
    for (const name of names) {
      if (addedIn(open.filter(({ weight, expected }) => weight > expected)) <= leastAdded) break;
      const leaf = open.filter(({ path }) => path.at(-1) === name);
      // A helper that all code calls may have risen for one caller only.
      const [ofCaller] = risesBy(leaf, ({ path }) => path.at(-2));
      const isOneCaller =
        ofCaller && ofCaller.cells.length < leaf.length && ofCaller.added <= addedIn(leaf) / HELD_SHARE;
      const alone = isSpread ? undefined : (test(leaf, name) ?? (isOneCaller ? test(ofCaller.cells, name) : undefined));
      const change = alone || isSpread ? widened(leaf, alone) : undefined;
      if (!change) continue;
      changes.push({
        ...change,
        isShared: change.isShared || (change.function === name && change.cells.length < leaf.length),
      });
      const taken = new Set(change.cells);
      open = open.filter((cell) => !taken.has(cell));
    }
  }
  return changes.sort((a, b) => b.added - a.added);
}
