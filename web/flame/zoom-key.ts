import { hashText } from '../lib/hash.ts';
import type { FlameTree } from './flame-tree.ts';

// A link names its zoomed frame by a short hash of each name on the way down: whole names would not fit a URL.
const STEP_LENGTH = 5;

function stepOf(name: string): string {
  return (hashText(name) % 36 ** STEP_LENGTH).toString(36).padStart(STEP_LENGTH, '0');
}

export function zoomKeyOf(tree: FlameTree, node: number): string {
  return tree
    .path(node)
    .map((step) => stepOf(tree.name(step)))
    .join('');
}

/** Follows a key as far down as the tree goes. */
export function followKey(tree: FlameTree, key: string): { node: number; isFound: boolean } {
  let node = 0;
  for (let start = 0; start < key.length; start += STEP_LENGTH) {
    const step = key.slice(start, start + STEP_LENGTH);
    const child = tree.children(node).find((candidate) => stepOf(tree.name(candidate)) === step);
    if (child === undefined) return { node, isFound: false };
    node = child;
  }
  return { node, isFound: true };
}
