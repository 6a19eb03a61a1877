import { CallTree, ROOT } from '../../profile/call-tree.ts';
import { type Labels, labelValue } from '../../profile/labels.ts';
import { tagValue } from '../../profile/model.ts';
import { PairTable } from '../../profile/pair-table.ts';
import type { TagMatcher } from '../../profile/tag-matchers.ts';
import { type Tag, tagsMeantBy } from '../../profile/tags.ts';
import type { Entries } from '../codecs/entries.ts';
import type { FunctionNames } from '../function-names.ts';

/** What a selection asks of the entries of one group or series. */
export interface TagQuery {
  /** All must hold. */
  matchers: TagMatcher[];
  /** Weights are told apart by these. */
  splitBy: readonly Tag[];
  /** Those of the group or series. One of them stands in for the tag of its name. */
  labels: Labels;
  /** The tags among all these that its entries may have, and that no label stands in for. */
  used: Tag[];
}

/** A tag's value: a function's number, or text. 0 is none. */
export type TagValue = number | string;

export function textOf(value: TagValue, names: FunctionNames): string {
  if (typeof value === 'string') return value;
  return value === 0 ? '' : tagValue(names.get(value));
}

/** The highest function number among these entries' values of the tags. */
export function highestNumber({ tags }: Entries, matchers: TagMatcher[]): number {
  let highest = 0;
  for (const { tag, values } of tags) {
    if (!tag.kind || !matchers.some((matcher) => matcher.tag === tag)) continue;
    for (const value of values) highest = Math.max(highest, value as number);
  }
  return highest;
}

/** Whether a matcher keeps an entry, or the one answer that holds for all. */
function judgeOf(
  { tags }: Entries,
  { tag, operator, matchesTag }: TagMatcher,
  names: FunctionNames,
): boolean | ((entry: number) => boolean) {
  const [own, outer] = tagsMeantBy(tag).map((meant) => tags.find((column) => column.tag === meant));
  const verdictsOf = (column: typeof own): boolean[] =>
    [0, ...(column?.values ?? [])].map((value) => matchesTag(textOf(value, names)));
  const verdicts = verdictsOf(own);
  if (!outer) return own && verdicts.includes(!verdicts[0]) ? (entry) => verdicts[own.places[entry]] : verdicts[0];
  const outerVerdicts = verdictsOf(outer);
  // Either of an entry's two values can select it, or with "!" exclude it.
  const deciding = !operator.startsWith('!');
  return (entry) => {
    const place = outer.places[entry];
    return place > 0 && outerVerdicts[place] === deciding ? deciding : verdicts[own?.places[entry] ?? 0];
  };
}

/** The entries that all matchers keep. */
export function matchingEntries(entries: Entries, matchers: TagMatcher[], names: FunctionNames): Entries {
  const all = matchers.map((matcher) => judgeOf(entries, matcher, names));
  const judges = all.filter((judge) => typeof judge === 'function');
  const count = all.includes(false) ? 0 : entries.stacks.length;
  const positions: number[] = [];
  for (let entry = 0; entry < count; entry++) {
    let judged = 0;
    while (judged < judges.length && judges[judged](entry)) judged++;
    if (judged === judges.length) positions.push(entry);
  }
  if (positions.length === entries.stacks.length) return entries;
  const picked = (column: ArrayLike<number>): number[] => positions.map((entry) => column[entry]);
  return {
    ...entries,
    stacks: new Int32Array(picked(entries.stacks)),
    counts: picked(entries.counts),
    weights: picked(entries.weights),
    tags: entries.tags.map((column) => ({ ...column, places: picked(column.places) })),
  };
}

/** Numbers the distinct sets of values that entries have for some tags. */
export class TagSets {
  /** By number: a value for each tag. */
  readonly values: TagValue[][] = [];
  private readonly numbers = new Map<string, number>();

  constructor(readonly tags: readonly Tag[]) {}

  /** Takes the value of each tag that no label stands in for. */
  numberOf(labels: Labels, valueFor: (tag: Tag, index: number) => TagValue): number {
    const values = this.tags.map((tag, index) => labelValue(labels, tag.name) || valueFor(tag, index));
    const key = JSON.stringify(values);
    const number = this.numbers.get(key) ?? this.values.push(values) - 1;
    this.numbers.set(key, number);
    return number;
  }

  /** The number of each entry's set. */
  ofEntries({ stacks, tags }: Entries, labels: Labels): Int32Array {
    const columns = this.tags.map((wanted) => tags.find(({ tag }) => tag === wanted));
    // First numbered within the window, which takes no text.
    const sets = new Int32Array(stacks.length);
    for (const [index, { places }] of columns.filter((column) => column !== undefined).entries()) {
      const pairs = index > 0 ? new PairTable() : undefined;
      for (let i = 0; i < sets.length; i++) sets[i] = pairs ? pairs.intern(sets[i], places[i]) : places[i];
    }
    const known: number[] = [];
    const valuesAt = (entry: number) => (_: Tag, index: number) =>
      columns[index]?.values[columns[index].places[entry] - 1] ?? 0;
    for (let i = 0; i < sets.length; i++) sets[i] = known[sets[i]] ??= this.numberOf(labels, valuesAt(i));
    return sets;
  }
}

/** How the self weights of one tree are shared among sets of tags. */
export class TagSplit extends TagSets {
  /** (node, set), and the weight of each. */
  readonly shares = new PairTable();
  readonly weights: number[] = [];
  /** By set. */
  readonly samples: number[] = [];

  get bytes(): number {
    return this.shares.bytes + this.weights.length * 8 + this.values.length * 200;
  }

  add(node: number, set: number, weight: number): void {
    const share = this.shares.intern(node, set);
    this.weights[share] = (this.weights[share] ?? 0) + weight;
  }

  /** Takes the node that each entry's weight went to. */
  addEntries(entries: Entries, nodes: Int32Array, labels: Labels, scale = 1): void {
    const { counts, weights } = entries;
    const sets = this.ofEntries(entries, labels);
    for (let i = 0; i < sets.length; i++) {
      this.samples[sets[i]] = (this.samples[sets[i]] ?? 0) + counts[i];
      if (weights[i] > 0) this.add(nodes[i], sets[i], weights[i] * scale);
    }
  }

  /** A tree for each part, from the tree that was split. Takes the part of each set. */
  trees({ parents, keys, size }: CallTree, partOfSet: number[]): CallTree[] {
    const { firsts: nodes, seconds: sets } = this.shares;
    const sharesOfPart: number[][] = [];
    for (const part of partOfSet) sharesOfPart[part] = [];
    for (let share = 0; share < this.shares.size; share++) sharesOfPart[partOfSet[sets[share]]].push(share);
    /** For each node: one more than the last part that had it, and where it went there. */
    const lastParts = new Int32Array(size);
    const placed = new Int32Array(size);
    const path: number[] = [];
    return sharesOfPart.map((shares, part) => {
      const tree = new CallTree();
      lastParts[ROOT] = part + 1;
      for (const share of shares) {
        for (let node = nodes[share]; lastParts[node] !== part + 1; node = parents[node]) path.push(node);
        for (let node = path.pop(); node !== undefined; node = path.pop()) {
          placed[node] = tree.newChild(placed[parents[node]], keys[node]);
          lastParts[node] = part + 1;
        }
        tree.addSelf(placed[nodes[share]], this.weights[share]);
      }
      return tree;
    });
  }
}
