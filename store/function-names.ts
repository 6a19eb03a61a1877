import { randomInt } from 'node:crypto';
import { TRIMMED_KEY } from '../profile/call-tree.ts';
import { FRAME_KINDS, type FunctionInfo, isTag, TRIMMED } from '../profile/model.ts';
import { PairTable, withRoom } from '../profile/pair-table.ts';
import { decodeNames } from './codecs/name-blob.ts';
import type { Fragment, Queries } from './database.ts';

/** Secret, so that no sender can make two names meet. */
const SEEDS = [randomInt(2 ** 31), randomInt(2 ** 31)];
const DECODED_BYTES_A_NAME = 250;

export interface NameBlock {
  first: number;
  last: number;
  names: Uint8Array;
}

/** A value: the blocks of a service from the one that starts at `fromNumber`, which may have grown, on. */
export function nameBlocksFrom(sql: Queries, serviceId: number, fromNumber: number): Fragment {
  return sql`(
    select string_agg(int4send(first_number) || int4send(last_number) || int4send(length(names)) || names, ''
      order by first_number)
    from name_blocks where service_id = ${serviceId} and first_number >= ${fromNumber})`;
}

export function splitNameBlocks(value: Buffer | null): NameBlock[] {
  const blocks: NameBlock[] = [];
  for (let at = 0; value && at < value.length; at += 12 + blocks[blocks.length - 1].names.length) {
    const names = value.subarray(at + 12, at + 12 + value.readInt32BE(at + 8));
    blocks.push({ first: value.readInt32BE(at), last: value.readInt32BE(at + 4), names });
  }
  return blocks;
}

/** The two words of the last name that was hashed. */
const hash = new Int32Array(2);

function hashName(name: string): void {
  let [low, high] = SEEDS;
  for (let i = 0; i < name.length; i++) {
    low = Math.imul(low ^ name.charCodeAt(i), 0x9e3779b1);
    low ^= low >>> 15;
    high = Math.imul(high + low, 0x85ebca6b);
    high ^= high >>> 13;
  }
  hash[0] = low ^ high;
  hash[1] = high;
}

/** Finds a service's functions by 64-bit hashes of their names, at a tenth of the memory of the names. */
export class NameIndex {
  /** A function's number is its place here. Its pair is the same in every service of this thread. */
  readonly hashes = new PairTable();
  private kinds = Int32Array.of(FRAME_KINDS.indexOf(TRIMMED.kind));

  constructor() {
    this.hashes.intern(0, 0);
  }

  /** The highest number. */
  get count(): number {
    return this.hashes.size - 1;
  }

  get bytes(): number {
    return this.hashes.bytes + this.kinds.byteLength;
  }

  /** 0 if there is none. */
  numberOf(name: string): number {
    hashName(name);
    return Math.max(0, this.hashes.find(hash[0], hash[1]));
  }

  kindOf(number: number): FunctionInfo['kind'] {
    return FRAME_KINDS[this.kinds[number]];
  }

  readonly isTag = (number: number): boolean => isTag(this.kindOf(number));

  /** Takes the functions that are numbered from `first` on, and passes over those that it has. */
  add(first: number, functions: FunctionInfo[]): void {
    this.kinds = withRoom(this.kinds, first + functions.length);
    for (let number = this.count + 1; number < first + functions.length; number++) {
      const { name, kind } = functions[number - first];
      hashName(name);
      if (this.hashes.intern(hash[0], hash[1]) !== number) this.hashes.append(hash[0], hash[1]);
      this.kinds[number] = FRAME_KINDS.indexOf(kind);
    }
  }
}

/** The functions of one service, by number. A block is decoded when it is first needed. */
export class FunctionNames {
  private readonly blocks: (NameBlock & { functions?: FunctionInfo[] })[] = [];
  private readonly knownIndex = new NameIndex();

  get count(): number {
    return this.blocks.at(-1)?.last ?? 0;
  }

  /** Where to read on from. */
  get lastBlockStart(): number {
    return this.blocks.at(-1)?.first ?? 0;
  }

  get bytes(): number {
    let bytes = this.knownIndex.bytes;
    for (const { names, functions } of this.blocks)
      bytes += names.length + (functions?.length ?? 0) * DECODED_BYTES_A_NAME;
    return bytes;
  }

  get index(): NameIndex {
    const { knownIndex, blocks } = this;
    for (const { first, last, names, functions } of knownIndex.count < this.count ? blocks : []) {
      if (last > knownIndex.count) knownIndex.add(first, functions ?? decodeNames(names));
    }
    return knownIndex;
  }

  add(blocks: NameBlock[]): void {
    for (const block of blocks) {
      if (block.last <= this.count) continue;
      if (block.first === this.lastBlockStart) this.blocks.pop();
      this.blocks.push(block);
    }
  }

  get(number: number): FunctionInfo {
    if (number === TRIMMED_KEY) return TRIMMED;
    let low = 0;
    for (let high = this.blocks.length - 1; low < high; ) {
      const middle = (low + high) >> 1;
      if (this.blocks[middle].last < number) low = middle + 1;
      else high = middle;
    }
    const block = this.blocks[low];
    block.functions ??= decodeNames(block.names);
    return block.functions[number - block.first];
  }

  /** The function with this name, if the service has it; with no name, all of its thread pools. */
  find(name: string | undefined): Map<number, FunctionInfo> {
    const { index } = this;
    const numbers = name === undefined ? [] : [index.numberOf(name)].filter(Boolean);
    for (let number = 1; name === undefined && number <= index.count; number++) {
      if (index.kindOf(number) === 'thread') numbers.push(number);
    }
    return new Map(numbers.map((number) => [number, this.get(number)]));
  }
}
