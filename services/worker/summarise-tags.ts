import { CallTree } from '../../profile/call-tree.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { sum } from '../../profile/model.ts';
import { ENDPOINT_TAG } from '../../profile/tags.ts';
import { addTrimmed, addTrimmedWeight } from '../../profile/trimming.ts';
import type { Entries } from '../../store/codecs/entries.ts';
import { decodeFunctionTable, encodeFunctionTable } from '../../store/codecs/function-table.ts';
import { CELL_TAGS, type Cell, decodeCells, encodeCells, type SummaryTags } from '../../store/codecs/tag-cells.ts';
import { decodeTree, encodeTree } from '../../store/codecs/tree-blob.ts';
import type { Summary } from '../../store/progress.ts';
import { TagSets, type TagSplit } from '../../store/read/entry-tags.ts';

/** The heaviest cells of a split, which keep a tree and a function table. The others keep their totals. */
export const DETAILED_CELLS = 256;
/** Of each tree of windows, in all of its cells together. */
const NODES_OF_WINDOWS = 131_072;
const ENDPOINT_INDEX = CELL_TAGS.indexOf(ENDPOINT_TAG);
const NO_BLOB = new Uint8Array();

type PackedCell = Cell & { tree: Uint8Array; functions: Uint8Array };

/** Shares out a budget by the roots of the weights, so that light cells get some. None gets more than it needs. */
export function allowances(needs: number[], weights: number[], budget: number): number[] {
  const claims = weights.map((weight) => Math.sqrt(weight + 1));
  const given = needs.map(() => 0);
  let leftOver = budget;
  let claimsLeft = sum(claims);
  for (const index of [...needs.keys()].sort((a, b) => needs[a] / claims[a] - needs[b] / claims[b])) {
    given[index] = Math.min(needs[index], Math.round(leftOver * Math.min(1, claims[index] / Math.max(1, claimsLeft))));
    leftOver -= given[index];
    claimsLeft -= claims[index];
  }
  return given;
}

class GrowingCell implements Cell {
  samples = 0;
  weight = 0;
  maxMissingTotal = 0;
  /** The most that a branch of the tree can lack. */
  maxMissing = 0;
  readonly tree = new CallTree();
  /** Sparse, since each of thousands of cells may have few of a service's functions. */
  readonly functions = new Map<number, { self: number; total: number }>();

  constructor(readonly values: number[]) {}

  add(number: number, self: number, total: number): void {
    const known = this.functions.get(number);
    if (!known) this.functions.set(number, { self, total });
    else {
      known.self += self;
      known.total += total;
    }
  }

  addPacked({ samples, weight, maxMissingTotal, tree, functions }: PackedCell): void {
    this.samples += samples;
    this.weight += weight;
    this.maxMissingTotal += maxMissingTotal;
    this.maxMissing += tree.length > 0 ? decodeTree(tree, this.tree) : addTrimmedWeight(this.tree, weight);
    if (functions.length > 0) decodeFunctionTable(functions, this);
  }

  /** `scratch` is empty before and after. */
  packed(maxNodes: number, maxFunctions: number, scratch: FunctionTotals): PackedCell {
    const { values, samples, weight, functions } = this;
    const sorted = Float64Array.from(functions.values(), ({ total }) => total).sort();
    const cutoff = sorted[sorted.length - 1 - maxFunctions] ?? 0;
    for (const [number, { self, total }] of functions) if (total > cutoff) scratch.add(number, self, total);
    const table = encodeFunctionTable(scratch);
    scratch.self.fill(0);
    scratch.total.fill(0);
    const tree = encodeTree(this.tree, maxNodes, this.maxMissing);
    return { values, samples, weight, maxMissingTotal: this.maxMissingTotal + cutoff, tree, functions: table };
  }
}

/** One way of splitting a summary. */
class Split {
  private readonly cells = new Map<string, GrowingCell>();
  private readonly scratch = new FunctionTotals();

  constructor(private readonly isByEndpoint: boolean) {}

  cellOf(given: number[]): GrowingCell {
    const values = this.isByEndpoint ? given : given.with(ENDPOINT_INDEX, 0);
    const cell = this.cells.get(values.join()) ?? new GrowingCell(values);
    this.cells.set(values.join(), cell);
    return cell;
  }

  addWindows(whole: CallTree, split: TagSplit, isTag: (number: number) => boolean): void {
    const { scratch } = this;
    const ofSets = split.values.map((values) => this.cellOf(values as number[]));
    for (const [set, cell] of ofSets.entries()) cell.samples += split.samples[set];
    const parts = new Map([...new Set(ofSets)].map((cell, part) => [cell, part]));
    const partOfSet = ofSets.map((cell) => parts.get(cell) ?? 0);
    const trees = split.trees(whole, partOfSet);
    const weights = trees.map(({ self }) => sum(self));
    const sizes = trees.map(({ size }) => size);
    const maxNodes = allowances(sizes, weights, NODES_OF_WINDOWS);
    for (const [cell, part] of parts) {
      scratch.addTree(trees[part], isTag);
      for (const number of trees[part].distinctKeys()) {
        cell.add(number, scratch.self[number], scratch.total[number]);
        scratch.self[number] = scratch.total[number] = 0;
      }
      cell.weight += weights[part];
      cell.maxMissing += addTrimmed(cell.tree, trees[part], maxNodes[part]);
    }
  }

  /** Trees share a budget of so many nodes, and tables one of as many functions. With none, cells have only totals. */
  packed(budget: number): PackedCell[] {
    const cells = [...this.cells.values()].sort((a, b) => b.weight - a.weight);
    const addsAny = cells.some(({ values }) => (this.isByEndpoint ? values[ENDPOINT_INDEX] > 0 : sum(values) > 0));
    if (!addsAny) return [];
    const detailed = cells.slice(0, budget > 0 ? DETAILED_CELLS : 0);
    const shared = (needOf: (cell: GrowingCell) => number): number[] =>
      allowances(
        detailed.map(needOf),
        detailed.map(({ weight }) => weight),
        budget,
      );
    const nodes = shared(({ tree }) => tree.size);
    const functions = shared((cell) => cell.functions.size);
    return cells.map((cell, index) => {
      if (index < detailed.length) return cell.packed(nodes[index], functions[index], this.scratch);
      const { values, samples, weight } = cell;
      return { values, samples, weight, maxMissingTotal: budget > 0 ? weight : 0, tree: NO_BLOB, functions: NO_BLOB };
    });
  }
}

/** Splits a summary that is being made by the tags of its entries. */
export class TagCells {
  private readonly coarse?: Split;
  private readonly fine?: Split;

  private constructor(tagNames: string[]) {
    if (tagNames.includes(ENDPOINT_TAG.name)) this.fine = new Split(true);
    if (tagNames.some((name) => name !== ENDPOINT_TAG.name)) this.coarse = new Split(false);
  }

  /** Takes the tags that the summary's group has. Nothing if summaries keep none of them. */
  static of(tagNames: string[]): TagCells | undefined {
    const kept = tagNames.filter((name) => CELL_TAGS.some((tag) => tag.name === name));
    return kept.length > 0 ? new TagCells(kept) : undefined;
  }

  addSummary({ tagTotals = NO_BLOB, tagDetails = NO_BLOB, ...summary }: Summary): void {
    const stored = decodeCells(tagTotals);
    const [coarse, fine] = [stored.coarse, stored.fine].map((cells) =>
      cells.map((cell): PackedCell => {
        const treeEnd = cell.offset + cell.treeBytes;
        const functions = tagDetails.subarray(treeEnd, treeEnd + cell.functionsBytes);
        return { ...cell, tree: tagDetails.subarray(cell.offset, treeEnd), functions };
      }),
    );
    const unsplit = coarse.length > 0 ? coarse : [{ ...summary, values: CELL_TAGS.map(() => 0), maxMissingTotal: 0 }];
    for (const cell of unsplit) this.coarse?.cellOf(cell.values).addPacked(cell);
    for (const cell of fine.length > 0 ? fine : unsplit) this.fine?.cellOf(cell.values).addPacked(cell);
  }

  addWindows(tree: CallTree, split: TagSplit, isTag: (number: number) => boolean): void {
    for (const one of [this.coarse, this.fine]) one?.addWindows(tree, split, isTag);
  }

  /** Adds a window's counts and weights, for a summary that will be bare. */
  addTotals(entries: Entries): void {
    const sets = new TagSets(CELL_TAGS);
    const ofEntries = sets.ofEntries(entries, {});
    for (const split of [this.coarse, this.fine]) {
      const cells = split && sets.values.map((values) => split.cellOf(values as number[]));
      for (let entry = 0; cells && entry < ofEntries.length; entry++) {
        cells[ofEntries[entry]].samples += entries.counts[entry];
        cells[ofEntries[entry]].weight += entries.weights[entry];
      }
    }
  }

  finishTotals(): SummaryTags {
    return encodeCells({ coarse: this.coarse?.packed(0) ?? [], fine: this.fine?.packed(0) ?? [] });
  }

  /**
   * Takes the nodes that the summary's whole tree may keep, and its samples. The endpoints of a small service get an
   * eighth as many, since summaries are much of what it stores. A large one stores mostly windows.
   */
  finish(wholeNodes: number, samples: number): SummaryTags {
    const fineNodes = Math.floor(Math.min(2 * wholeNodes, Math.max(wholeNodes / 8, samples / 32)));
    return encodeCells({
      coarse: this.coarse?.packed(wholeNodes) ?? [],
      fine: this.fine?.packed(fineNodes) ?? [],
    });
  }
}
