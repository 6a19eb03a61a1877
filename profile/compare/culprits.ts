import { CallTree, ROOT } from '../call-tree.ts';
import type { FrameTable } from '../frame-table.ts';
import { sum } from '../model.ts';
import { ORIGINS, type Origin, originOf } from '../packages.ts';
import { type Change, LEAST_CHANGE } from './comparison.ts';
import { forEachLeaf, type ScaledTrees } from './inlining.ts';
import { blameOwnCallers } from './own-callers.ts';

const MAX_CULPRITS = 10;
const MAX_ATTEMPTS = 30;
/** A function whose cost changed this many times as steeply as another's is the better explanation of both. */
const STEEPER = 1.2;
/** Functions that carry this much of the largest change left are the same change, at different depths. */
const SAME_CHANGE = 0.8;

/** The suspects on one path, leaf first, and how much the path changed in the direction that is sought. */
type Path = { suspects: Change[]; change: number };

function pathsOf(trees: ScaledTrees, suspects: Map<number, Change>, sign: number): Path[] {
  const changes = new CallTree();
  for (const [side, { tree, sharePerWeight }] of trees.entries()) {
    const placed = new Int32Array(tree.size);
    for (let node = ROOT + 1; node < tree.size; node++) {
      const [key, parent] = [tree.keys[node], placed[tree.parents[node]]];
      placed[node] = suspects.has(key) ? changes.child(parent, key) : parent;
      changes.addSelf(placed[node], (side === 0 ? -sign : sign) * tree.self[node] * sharePerWeight);
    }
  }
  return Array.from(changes.stacks(), ([keys, change]) => ({
    suspects: [...new Set(keys)].flatMap((key) => suspects.get(key) ?? []),
    change,
  }));
}

/** The part of its larger cost by which a function changed: 1 if it is new or gone. */
function steepness({ baseShare, change }: Change): number {
  return Math.abs(change) / Math.max(baseShare, baseShare + change);
}

/** Each suspect's change on the paths where it counts, if that is most of its change, and its mean depth there. */
function carried(paths: Path[], counted: (path: Path) => Change[]): { row: Change; change: number; depth: number }[] {
  const sums = new Map<Change, { change: number; depths: number; size: number }>();
  for (const path of paths) {
    for (const [index, row] of counted(path).entries()) {
      const entry = sums.get(row) ?? { change: 0, depths: 0, size: 0 };
      entry.change += path.change;
      entry.depths -= Math.abs(path.change) * index;
      entry.size += Math.abs(path.change);
      sums.set(row, entry);
    }
  }
  return Array.from(sums, ([row, { change, depths, size }]) => ({ row, change, depth: depths / size })).filter(
    ({ row, change }) => change >= Math.max(LEAST_CHANGE, Math.abs(row.change) / 2),
  );
}

/** The self changes that a function's change accounts for. A frame that only joined old stacks accounts for none. */
function backing(
  { key, change }: Change,
  trees: ScaledTrees,
  selfChanges: Map<number, number>,
): [leaf: number, change: number][] {
  const sign = Math.sign(change);
  const beneath = new Map<number, number>();
  for (const [side, scaled] of trees.entries()) {
    const { parents, keys, size } = scaled.tree;
    const isInside = new Uint8Array(size);
    for (let node = ROOT + 1; node < size; node++) isInside[node] = keys[node] === key ? 1 : isInside[parents[node]];
    forEachLeaf(scaled, (node, weight) => {
      const share = (side === 0 ? -sign : sign) * weight * scaled.sharePerWeight;
      if (isInside[node]) beneath.set(keys[node], (beneath.get(keys[node]) ?? 0) + share);
    });
  }
  return Array.from(beneath, ([leaf, share]) => [
    leaf,
    sign * Math.max(0, Math.min(share, sign * (selfChanges.get(leaf) ?? 0))),
  ]);
}

function culpritsOf(
  rows: Change[],
  trees: ScaledTrees,
  originAt: (key: number) => Origin,
  selfChanges: Map<number, number>,
): Change[] {
  if (rows.length === 0) return [];
  let paths = pathsOf(trees, new Map(rows.map((row) => [row.key, row])), Math.sign(rows[0].change));
  const steepest = ({ suspects }: Path): Change[] => {
    const most = Math.max(...suspects.map(steepness));
    return suspects.filter((row) => steepness(row) * STEEPER >= most);
  };
  const open = new Set(carried(paths, steepest).map(({ row }) => row));
  // A service's own code comes before a library's, and that before the JDK's: it is what its people can change.
  const remoteness = ({ key }: Change): number => ORIGINS.indexOf(originAt(key));

  const culprits: Change[] = [];
  for (let attempt = 0; attempt < MAX_ATTEMPTS && culprits.length < MAX_CULPRITS; attempt++) {
    const standing = carried(paths, ({ suspects }) => suspects.filter((row) => open.has(row)));
    if (standing.length === 0) break;
    const largest = Math.max(...standing.map(({ change }) => change));
    const [{ row }] = standing
      .filter(({ change }) => change >= SAME_CHANGE * largest)
      .sort((a, b) => remoteness(a.row) - remoteness(b.row) || b.depth - a.depth);
    open.delete(row);
    const backed = backing(row, trees, selfChanges);
    if (sum(backed.map(([, change]) => change)) / row.change < 1 / 2) continue;
    for (const [leaf, change] of backed) selfChanges.set(leaf, (selfChanges.get(leaf) ?? 0) - change);
    culprits.push(row);
    paths = paths.filter(({ suspects }) => !suspects.includes(row));
  }
  return culprits;
}

/**
 * Of the functions whose total changed, those where a change starts: not their callers, and not their callees.
 * Each uses up the part of `selfChanges` that it accounts for.
 */
export function findCulprits(
  totals: Change[],
  trees: ScaledTrees,
  table: FrameTable,
  selfChanges: Map<number, number>,
  { ownPrefixes = [], namesLibraries }: { ownPrefixes?: readonly string[]; namesLibraries?: boolean },
): Change[] {
  const origins: Origin[] = [];
  const originAt = (key: number): Origin => {
    origins[key] ??= originOf(table.frames[key].name, table.frames[key].kind, ownPrefixes);
    return origins[key];
  };
  const code = totals.filter(({ key }) => table.frames[key].kind !== 'marker');
  return (['more', 'less'] as const).flatMap((direction) => {
    const rows = code.filter(({ verdict }) => verdict === direction);
    const found = culpritsOf(rows, trees, originAt, selfChanges);
    const named = namesLibraries ? found : blameOwnCallers(found, code, trees, (key) => originAt(key) === 'own');
    return named.sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
  });
}
