import type { RE2JS } from 're2js';
import { type CallTree, ROOT, TRIMMED_KEY } from '../../profile/call-tree.ts';
import type { FrameTable, NamedTree } from '../../profile/frame-table.ts';
import { HIDDEN, threadTag } from '../../profile/model.ts';
import { focusOnCallees, matchedWeight, removeFrames } from '../../profile/transforms.ts';
import type { Reader } from './reader.ts';
import type { Selection } from './selection.ts';
import { fitsInWindows, type SourceOptions } from './sources.ts';

/** How much is read for an overview, and for a view whose filters or zoom bring light branches into sight. */
const OVERVIEW = { windows: 1000, treeBytes: 6 << 20 };
const CLOSE_LOOK = { windows: 20_000, treeBytes: 32 << 20 };
/** Names to match patterns against before other requests get a turn. */
export const NAMES_A_STEP = 256;

/** Windows, which trim nothing, where they exist and are few enough; else summaries. */
export async function treeSources(reader: Reader, selection: Selection, isCloseLook: boolean): Promise<SourceOptions> {
  const { windows, treeBytes } = isCloseLook ? CLOSE_LOOK : OVERVIEW;
  return { windowsOnly: await fitsInWindows(reader, selection, windows), treeBytes };
}

export function trimmedWeight(tree: CallTree): number {
  return matchedWeight(tree, (key) => key === TRIMMED_KEY);
}

export function onlyPool({ tree, table }: NamedTree, pool: string): CallTree {
  return focusOnCallees(tree, table.find(threadTag(pool).name));
}

export function withoutThreads({ tree, table }: NamedTree): CallTree {
  return removeFrames(tree, (key) => table.frames[key].kind === 'thread');
}

/** For each key, whether it is a function with a match of the pattern in its name. */
export async function matchingFrames(reader: Reader, table: FrameTable, pattern: RE2JS): Promise<boolean[]> {
  const isMatch: boolean[] = [];
  for (const [key, { name }] of table.frames.entries()) {
    isMatch.push(key !== TRIMMED_KEY && !table.isTag(key) && pattern.matcher(name).find());
    if (key % NAMES_A_STEP === 0) await reader.checkpoint();
  }
  return isMatch;
}

/** A stack whose every function is hidden keeps its weight, under `[hidden]`. */
export function hideFrames({ tree, table }: NamedTree, isHidden: boolean[]): CallTree {
  const shown = removeFrames(tree, (key) => isHidden[key]);
  for (let node = ROOT, size = shown.size; node < size; node++) {
    const weight = shown.self[node];
    if (weight === 0 || (node !== ROOT && table.frames[shown.keys[node]].kind !== 'thread')) continue;
    shown.self[node] = 0;
    shown.addSelf(shown.child(node, table.keyOf(HIDDEN)), weight);
  }
  return shown;
}
