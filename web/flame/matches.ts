import type { FlameTree } from './flame-tree.ts';

export interface Matches {
  /** By index of name. */
  names: boolean[];
  /** By node: 1 if it matches, or anything below it does. */
  within: Uint8Array;
  /** By node: the weight of matches among the callees that the server left out, if it was asked. */
  undrawn?: number[];
  /** From left to right: matching nodes with no match above them, and other nodes that hold undrawn matches. */
  stops: number[];
  /** The weight of the matches in the page, in which a stack counts once however many of its frames match. */
  weight: number;
}

/** Finds the frames whose names contain `search` in any letter case, or those of one function. */
export function findMatches(tree: FlameTree, wanted: { search: string } | { name: string }): Matches {
  const { parent, nameIndex, total, end, answer } = tree;
  const isSearch = 'search' in wanted;
  const names = isSearch ? tree.namesContaining(wanted.search) : answer.names.map((name) => name === wanted.name);
  const undrawn = isSearch && tree.asked.search === wanted.search ? answer.nodes.matchedBelow : undefined;
  const within = new Uint8Array(parent.length);
  for (let node = parent.length - 1; node >= 0; node--) {
    if ((node > 0 && names[nameIndex[node]]) || undrawn?.[node]) within[node] = 1;
    if (node > 0) within[parent[node]] |= within[node];
  }
  const stops = undrawn?.[0] ? [0] : [];
  let weight = 0;
  for (let node = 1; node < parent.length; ) {
    const isMatch = names[nameIndex[node]];
    if (isMatch || undrawn?.[node]) stops.push(node);
    if (isMatch) weight += total[node];
    node = isMatch || !within[node] ? end[node] : node + 1;
  }
  return { names, within, undrawn, stops, weight };
}

/** The stop after or before `zoomed`, widest match first. Zooming to one that holds undrawn matches fetches them. */
export function nextMatch(tree: FlameTree, matches: Matches, zoomed: number, step: 1 | -1): number | undefined {
  const isMatch = (node: number): boolean => node > 0 && matches.names[tree.nameIndex[node]];
  const weightOf = (node: number): number => (isMatch(node) ? tree.total[node] : (matches.undrawn?.[node] ?? 0));
  const stops = matches.stops.toSorted((a, b) => weightOf(b) - weightOf(a));
  const below = isMatch(zoomed) ? undefined : stops.find((node) => node > zoomed && tree.contains(zoomed, node));
  const index = stops.indexOf(zoomed);
  return below ?? stops.at(index < 0 ? 0 : (index + step) % stops.length);
}
