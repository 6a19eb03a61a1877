import type { RE2JS } from 're2js';
import { CallTree, NONE, ROOT, TRIMMED_KEY } from './call-tree.ts';
import type { FrameTable } from './frame-table.ts';
import { type FunctionInfo, HIDDEN, marker, NO_FRAMES, sum } from './model.ts';
import { describeNarrowing, type NarrowingValues } from './narrowing-fields.ts';
import { originOf, parsePrefixes } from './packages.ts';
import { compilePatterns } from './selector.ts';
import { frameKindOf, POOL_TAG, TAGS, type Tag, tagFrame } from './tags.ts';
import { cutBelow, deepestMatches, keepStacks, matchedWeight, removeFrames } from './transforms.ts';

/** Which stacks a view keeps, and which of their frames. */
export interface Narrowing extends NarrowingValues {
  /** A second focus, within what the others leave. */
  function?: string;
}

/** How a view shows the stacks that are kept. */
export interface Shape {
  /** The tags to show as frames. Default: none, so that every frame is code or a marker. */
  tags?: readonly Tag[];
  /** What stays of a stack beside the last focus. Default: its callees. */
  side?: 'callees' | 'callers' | 'both';
}

export interface Narrowed {
  tree: CallTree;
  /** The weight under `[trimmed]` that is kept or might have been, since a trimmed branch may hold any function. */
  trimmed: number;
  /** The weight that `trimmed` is a part of. */
  searched: number;
}

export const NO_OWN_CODE = marker('[no own code]');
/** Names to match patterns against before other requests get a turn. */
export const NAMES_A_STEP = 256;

/** Adds below `top` the frames that `source` has after the node `from`, down to `to`. */
function withPath(tree: CallTree, top: number, source: CallTree, from: number, to: number): number {
  return from === to ? top : tree.child(withPath(tree, top, source, from, source.parents[to]), source.keys[to]);
}

/** Narrows trees whose keys are those of one table, and in which tags stand as frames. It changes the trees it gets. */
export class Narrower {
  private readonly hidden?: RE2JS;
  private readonly ownPrefixes: string[];
  /** By key, as far as the table has been looked through. */
  private readonly isHidden: boolean[] = [];
  private readonly isOwn: boolean[] = [];

  constructor(
    private readonly table: FrameTable,
    readonly narrowing: Narrowing,
    private readonly checkpoint: () => Promise<void>,
  ) {
    [this.hidden] = compilePatterns(narrowing.hide ? [narrowing.hide] : []);
    this.ownPrefixes = parsePrefixes(narrowing.ownPackages ?? '');
  }

  /** The frames that a stack must hold. If there are none, the total stays what it was. */
  get required(): string[] {
    const { pool, focus, function: inner } = this.narrowing;
    return [pool && tagFrame(POOL_TAG.kind, pool).name, focus, inner].flatMap((name) => name || []);
  }

  get isActive(): boolean {
    return this.required.length > 0 || describeNarrowing(this.narrowing).length > 0;
  }

  /** Whether the totals of single frames tell how much weight is kept. */
  get needsNoStacks(): boolean {
    const { focus, function: inner, own, hide } = this.narrowing;
    return this.required.length <= 1 && !(hide && (focus || inner)) && !(own && inner);
  }

  /** Takes the weight off the stacks that `pool` and `focus` leave out, and keeps the others whole. */
  async filter(tree: CallTree): Promise<Narrowed> {
    const { pool, focus } = this.narrowing;
    await this.lookThroughNewFrames();
    let unplaced = 0;
    if (pool) {
      // A light pool is itself trimmed.
      const node = tree.child(ROOT, TRIMMED_KEY);
      unplaced = tree.totals()[node];
      keepStacks(tree, this.named(tagFrame(POOL_TAG.kind, pool).name));
    }
    const trimmed = unplaced + matchedWeight(tree, (key) => key === TRIMMED_KEY);
    const searched = unplaced + sum(tree.self);
    if (focus) keepStacks(tree, this.named(focus));
    return { tree, trimmed, searched };
  }

  async apply(source: CallTree, { tags = [], side = 'callees' }: Shape = {}): Promise<Narrowed> {
    const { focus, own, function: inner } = this.narrowing;
    const { frames, isTag } = this.table;
    const filtered = await this.filter(source);
    let { tree } = filtered;
    const isShown = (key: number): boolean =>
      tags.some((tag) => frameKindOf(tag) === frames[key].kind) || frames[key].name === inner;
    if (this.isActive || tags.length < TAGS.length) {
      tree = removeFrames(tree, (key) => (isTag(key) ? !isShown(key) : this.isHidden[key]));
      this.chargeToDeepest(tree, () => true, this.hidden ? HIDDEN : NO_FRAMES);
    }
    if (focus && !inner && side === 'callers') tree = cutBelow(tree, this.named(focus));
    if (own) this.chargeToDeepest(tree, (key) => this.isOwn[key] || key === TRIMMED_KEY, NO_OWN_CODE);
    if (focus && (inner || side === 'callees')) tree = this.rootedAt(tree, focus);
    if (inner) {
      keepStacks(tree, this.named(inner));
      tree = side === 'callers' ? cutBelow(tree, this.named(inner)) : this.rootedAt(tree, inner);
    }
    return { ...filtered, tree };
  }

  private named(name: string): (key: number) => boolean {
    const isMatch = this.table.frames.map((frame, key) => frame.name === name && !this.isHidden[key]);
    return (key) => isMatch[key];
  }

  private async lookThroughNewFrames(): Promise<void> {
    const { table, hidden, isHidden, isOwn } = this;
    if (!hidden && !this.narrowing.own) return;
    while (isHidden.length < table.frames.length) {
      const key = isHidden.length;
      const { name, kind } = table.frames[key];
      isOwn.push(originOf(name, kind, this.ownPrefixes) === 'own');
      isHidden.push(key !== TRIMMED_KEY && !table.isTag(key) && hidden?.matcher(name).find() === true);
      if (hidden && key % NAMES_A_STEP === 0) await this.checkpoint();
    }
  }

  /** For each node, the one that stands for its pool, or the root. */
  private poolNodes(tree: CallTree): Int32Array {
    const { frames } = this.table;
    return deepestMatches(tree, (key) => frames[key].kind === POOL_TAG.kind).map((node) => Math.max(ROOT, node));
  }

  /** The node of a stack's last function, above the tags that it may end in. With no function, that of its pool. */
  private functionNode({ parents, keys }: CallTree, node: number): number {
    const { frames, isTag } = this.table;
    let above = node;
    while (above !== ROOT && isTag(keys[above]) && frames[keys[above]].kind !== POOL_TAG.kind) above = parents[above];
    return above;
  }

  /** Ends each stack at its deepest wanted function, or makes it `instead`. A lone marker stays, and so do tags. */
  private chargeToDeepest(tree: CallTree, isWanted: (key: number) => boolean, instead: FunctionInfo): void {
    const { table } = this;
    const { parents, keys, size } = tree;
    const deepest = deepestMatches(tree, (key) => !table.isTag(key) && isWanted(key));
    const pools = this.poolNodes(tree);
    const weights = tree.self.slice(0, size);
    tree.self.fill(0);
    for (let node = ROOT; node < size; node++) {
      if (weights[node] === 0) continue;
      const leaf = this.functionNode(tree, node);
      const isLoneMarker = leaf !== ROOT && parents[leaf] === pools[node] && table.frames[keys[leaf]].kind === 'marker';
      let target = isLoneMarker ? leaf : deepest[node];
      if (target === NONE) target = tree.child(pools[node], table.keyOf(instead));
      tree.addSelf(withPath(tree, target, tree, leaf, node), weights[node]);
    }
  }

  /** Starts each stack at the outermost call of a function. One that `own` has ended above it keeps its last frame. */
  private rootedAt(source: CallTree, name: string): CallTree {
    const { table } = this;
    const tagKey = table.find(name);
    if (tagKey !== NONE && table.isTag(tagKey)) return source;
    const isFocus = this.named(name);
    const { parents, keys, self } = source;
    const totals = source.totals();
    const pools = this.poolNodes(source);
    const tree = new CallTree();
    const placed = new Int32Array(source.size).fill(NONE);
    const topOf = (node: number): number => (pools[node] === ROOT ? ROOT : tree.child(ROOT, keys[pools[node]]));
    for (let node = ROOT + 1; node < source.size; node++) {
      if (totals[node] === 0) continue;
      const parent = placed[parents[node]];
      if (parent !== NONE || isFocus(keys[node])) {
        placed[node] = tree.child(parent === NONE ? topOf(node) : parent, keys[node]);
        tree.addSelf(placed[node], self[node]);
      } else if (self[node] > 0) {
        const leaf = this.functionNode(source, node);
        const target = tree.child(topOf(node), keys[leaf]);
        tree.addSelf(withPath(tree, target, source, leaf, node), self[node]);
      }
    }
    return tree;
  }
}
