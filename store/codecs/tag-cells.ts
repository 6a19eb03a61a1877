import { ByteWriter } from '../../profile/bytes.ts';
import { LABEL_TAGS } from '../../profile/tags.ts';
import { readWeight, writeWeight } from './blob.ts';
import { pack, unpack } from './packing.ts';
import { DEFLATE } from './stack-blob.ts';

const VERSION = 1;

/** The tags that summaries are split by, in the order of a cell's values. */
export const CELL_TAGS = LABEL_TAGS.filter(({ kind }) => kind);

/** The samples of a summary that have the same tags. */
export interface Cell {
  /** For each of `CELL_TAGS`, the function number of its value, or 0. */
  values: number[];
  samples: number;
  weight: number;
  /** The most by which a function's total in its table can read low. */
  maxMissingTotal: number;
}

/** A cell's tree and function table lie side by side among the details. A light cell has neither. */
export interface StoredCell extends Cell {
  offset: number;
  treeBytes: number;
  functionsBytes: number;
}

/**
 * A summary is split twice: `coarse` by all tags but the endpoint, and `fine` by that too. Each endpoint's tree repeats
 * the frames of the server, so a view of all endpoints would otherwise have few nodes left for what differs.
 * A split is empty if it would add nothing to the one before it, or to the whole.
 */
export interface Splits<Item> {
  coarse: Item[];
  fine: Item[];
}

export interface SummaryTags {
  /** The cells, without their trees and tables. */
  tagTotals: Uint8Array;
  tagDetails: Uint8Array;
}

export function encodeCells({ coarse, fine }: Splits<Cell & { tree: Uint8Array; functions: Uint8Array }>): SummaryTags {
  if (coarse.length + fine.length === 0) return { tagTotals: new Uint8Array(), tagDetails: new Uint8Array() };
  const totals = new ByteWriter().varint(CELL_TAGS.length);
  const details = new ByteWriter();
  for (const cells of [coarse, fine]) {
    totals.varint(cells.length);
    for (const { values, samples, weight, maxMissingTotal, tree, functions } of cells) {
      for (const value of [...values, samples, tree.length, functions.length]) totals.varint(value);
      writeWeight(writeWeight(totals, weight), maxMissingTotal);
      details.bytes(tree).bytes(functions);
    }
  }
  return { tagTotals: pack(VERSION, totals.finish(), DEFLATE), tagDetails: details.finish() };
}

export function decodeCells(totals: Uint8Array): Splits<StoredCell> {
  if (totals.length === 0) return { coarse: [], fine: [] };
  const reader = unpack(VERSION, totals, DEFLATE);
  const tagCount = reader.varint();
  let offset = 0;
  const readCell = (): StoredCell => {
    const values = CELL_TAGS.map(() => 0);
    for (let index = 0; index < tagCount; index++) values[index] = reader.varint();
    const cell = {
      values,
      offset,
      samples: reader.varint(),
      treeBytes: reader.varint(),
      functionsBytes: reader.varint(),
      weight: readWeight(reader),
      maxMissingTotal: readWeight(reader),
    };
    offset += cell.treeBytes + cell.functionsBytes;
    return cell;
  };
  const coarse = Array.from({ length: reader.varint() }, readCell);
  return { coarse, fine: Array.from({ length: reader.varint() }, readCell) };
}
