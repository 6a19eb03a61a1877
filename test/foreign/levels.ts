import { folded } from '../support/stacks.ts';

/** Reads one side of a graph as Grafana does: a node's parent is the one above it that spans it. Gives self weight by path. */
export function stacksOfLevels({ names, levels }, side = 0, sideCount = 1) {
  const width = 3 * sideCount + 1;
  const stacks = [];
  let above = [];
  for (const [depth, level] of levels.entries()) {
    const values = (Array.isArray(level) ? level : level.values).map(Number);
    const row = [];
    for (let at = 0, end = 0; at < values.length; at += width) {
      const [gap, total, self] = values.slice(at + 3 * side);
      const start = end + gap;
      end = start + total;
      if (total === 0) continue;
      const parent = above.find((node) => node.start + node.self <= start && end <= node.end);
      const path = depth === 0 ? [] : [...parent.path, names[values[at + width - 1]]];
      row.push({ start, end, self, path });
      if (self > 0) stacks.push([path, self]);
    }
    above = row;
  }
  return folded(stacks);
}
