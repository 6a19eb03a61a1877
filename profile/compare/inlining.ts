import { type CallTree, ROOT } from '../call-tree.ts';
import type { FrameTable } from '../frame-table.ts';
import { groupBy } from '../lists.ts';
import { sum } from '../model.ts';
import { type Change, isFinding, LEAST_CHANGE } from './comparison.ts';

/** Each side's tree, and what turns its weights into shares of the base at the base's traffic. */
export type ScaledTrees = [base: ScaledTree, query: ScaledTree];
export interface ScaledTree {
  tree: CallTree;
  sharePerWeight: number;
}

/** Callers above a function that its code may have been inlined into. */
const INLINING_DEPTH = 4;

const isCredible = ({ low = 0, high = 0 }: Change): boolean => low > 0 || high < 0;

export function forEachLeaf({ tree }: ScaledTree, visit: (node: number, weight: number) => void): void {
  for (let node = ROOT + 1; node < tree.size; node++) if (tree.self[node] > 0) visit(node, tree.self[node]);
}

/** For each changed function, its self weight beneath each near caller that changed the other way. */
function opposedCalls(trees: ScaledTrees, changed: Map<number, Change>): Map<Change, Map<Change, number>> {
  const calls = new Map<Change, Map<Change, number>>();
  for (const [side, scaled] of trees.entries()) {
    const { parents, keys } = scaled.tree;
    forEachLeaf(scaled, (node, weight) => {
      const callee = changed.get(keys[node]);
      // The callee shows on the side where it was not inlined.
      if (!callee || callee.change > 0 !== (side === 1)) return;
      for (
        let above = parents[node], depth = 0;
        above > ROOT && depth < INLINING_DEPTH;
        above = parents[above], depth++
      ) {
        const caller = changed.get(keys[above]);
        if (!caller || caller.change * callee.change >= 0) continue;
        const callers = calls.get(callee) ?? new Map<Change, number>();
        calls.set(callee, callers.set(caller, (callers.get(caller) ?? 0) + weight * scaled.sharePerWeight));
      }
    });
  }
  return calls;
}

/**
 * Withdraws the findings whose weight merely moved between a caller and its callees. Returns the part of each self
 * change that is left.
 */
export function discountMoves(selves: Change[], totals: Change[], trees: ScaledTrees): Map<number, number> {
  const left = new Map(selves.map(({ key, change }) => [key, change]));
  const remainder = ({ key }: Change): number => Math.abs(left.get(key) ?? 0);
  // A partner's change must be credible too, or the noise of a heavy caller would explain anything beneath it.
  const changed = selves.filter(isCredible);
  for (const [callee, callers] of opposedCalls(trees, new Map(changed.map((row) => [row.key, row])))) {
    for (const [caller, share] of [...callers].sort((a, b) => b[1] - a[1])) {
      const moved = Math.min(share, remainder(callee), remainder(caller));
      for (const row of [callee, caller]) left.set(row.key, Math.sign(row.change) * (remainder(row) - moved));
    }
  }
  const totalOf = new Map(totals.map((row) => [row.key, row]));
  for (const row of selves.filter(isFinding)) {
    const { change, low = 0, high = 0 } = totalOf.get(row.key) ?? row;
    // Many small callees can be inlined at once, none of them credible alone. The caller's total then stays put.
    const isTotalBehind = change / row.change < 1 / 3 && (row.change > 0 ? high < row.change : low > row.change);
    const isOffset = remainder(row) < Math.max(LEAST_CHANGE, Math.abs(row.change) / 3);
    if (!isOffset && !isTotalBehind) continue;
    [row.verdict, row.caveat] = ['noise', 'moved'];
    left.set(row.key, 0);
  }
  return left;
}

/**
 * Blocks of time cannot show that the JIT gives a callee's work to its caller in only some JVMs. So a change is in
 * doubt if the intervals of its near callers have room for the opposite one. Takes it out of `left`.
 */
export function doubtPossibleMoves(selves: Change[], trees: ScaledTrees, left: Map<number, number>): void {
  for (const sign of [1, -1]) {
    const rows = selves.map((row) => {
      if (isCredible(row) && sign * row.change > 0) return row;
      const room = sign > 0 ? Math.min(row.baseShare, -(row.low ?? 0)) : (row.high ?? 0);
      return { ...row, change: -sign * Math.max(0, room) };
    });
    for (const [callee, callers] of opposedCalls(trees, new Map(rows.map((row) => [row.key, row])))) {
      if (sign * callee.change <= 0) continue;
      const room = sum(Array.from(callers, ([caller, share]) => Math.min(share, Math.abs(caller.change))));
      if (room < (2 / 3) * Math.abs(callee.change)) continue;
      if (isFinding(callee)) [callee.verdict, callee.caveat] = ['unknown', 'quirk'];
      left.set(callee.key, 0);
    }
  }
}

/** Withdraws the findings of lines whose weight is still in their function, on another line. */
export function discountMovedLines(changes: Change[], { frames }: FrameTable): void {
  for (const lines of groupBy(changes, ({ key }) => frames[key].name).values()) {
    const net = sum(lines.map(({ change }) => change));
    for (const row of lines.filter(isFinding)) {
      if (net / row.change >= 1 / 3) continue;
      row.verdict = 'noise';
      row.caveat = 'moved';
    }
  }
}

export function scaledTrees(base: CallTree, query: CallTree, factor: number): ScaledTrees {
  return [
    { tree: base, sharePerWeight: 1 / (sum(base.self) || 1) },
    { tree: query, sharePerWeight: 1 / (sum(query.self) || 1) / factor },
  ];
}
