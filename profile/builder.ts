import { checkLimit } from './errors.ts';
import {
  type FunctionInfo,
  isTag,
  MAX_NAME_LENGTH,
  MAX_STACK_DEPTH,
  NO_FRAMES,
  type Profile,
  type Stack,
  TRUNCATED,
} from './model.ts';

/** Frames in all samples of a profile, and in its distinct stacks. The first bounds time, the second memory. */
const MAX_SAMPLED_FRAMES = 200_000_000;
const MAX_DISTINCT_FRAMES = 30_000_000;
const MAX_PROFILE_STACKS = 2_000_000;
const MAX_PROFILE_FUNCTIONS = 1_000_000;
/** In the names and files of all functions, which a file may put together from a few shared parts. */
const MAX_NAME_CHARACTERS = 100_000_000;
const SLAB_NUMBERS = 1 << 18;

/** Text that Postgres can hold, cut to a length. In UTF-8, all halves of surrogate pairs are one character. */
export function storable(text: string, maxLength = MAX_NAME_LENGTH): string {
  const cut = text.length > maxLength ? `${text.slice(0, maxLength - 1).replace(/[\ud800-\udbff]$/, '')}…` : text;
  return cut.replace(/\0|\p{Surrogate}/gu, '\ufffd');
}

function hashOf(stack: Stack): number {
  let hash = stack.length;
  for (let i = 0; i < stack.length; i++) {
    hash = Math.imul(hash ^ stack[i], 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash >> 1;
}

function areEqual(a: Stack, b: Stack): boolean {
  if (a.length !== b.length) return false;
  for (let i = a.length - 1; i >= 0; i--) if (a[i] !== b[i]) return false;
  return true;
}

/** Collects samples into a profile that holds each function and each stack once. */
export class ProfileBuilder {
  readonly profile: Profile = { functions: [], stacks: [], counts: [], weights: [] };
  private readonly functionIndexes = new Map<string, number>();
  private readonly stackIndexesByHash = new Map<number, number>();
  private sampledFrames = 0;
  private distinctFrames = 0;
  private nameCharacters = 0;
  private slab = new Int32Array();

  functionIndex({ name, file, kind }: FunctionInfo): number {
    const info = { name: storable(name), file: storable(file), kind };
    const key = `${kind}\0${info.name}\0${info.file}`;
    let index = this.functionIndexes.get(key);
    if (index === undefined) {
      index = this.profile.functions.push(info) - 1;
      this.functionIndexes.set(key, index);
      checkLimit(index + 1, MAX_PROFILE_FUNCTIONS, 'functions');
      this.nameCharacters += key.length;
      checkLimit(this.nameCharacters, MAX_NAME_CHARACTERS, 'characters in the names of its functions');
    }
    return index;
  }

  /** Adds to a stack's samples and weight, and returns its index. `frames` is copied, so the caller may reuse it. */
  add(frames: number[], count: number, weight: number): number {
    const index = this.stackIndex(frames);
    this.profile.counts[index] += count;
    this.profile.weights[index] += weight;
    return index;
  }

  /** Where a stack is in the profile. A new one has no samples yet. */
  stackIndex(frames: number[] | Int32Array): number {
    const stack = this.wellFormed(frames);
    this.sampledFrames += stack.length / 2;
    checkLimit(this.sampledFrames, MAX_SAMPLED_FRAMES, 'frames');
    const { stacks, counts, weights } = this.profile;
    for (let hash = hashOf(stack); ; hash++) {
      const index = this.stackIndexesByHash.get(hash);
      if (index === undefined) {
        this.stackIndexesByHash.set(hash, stacks.push(this.copyOf(stack)) - 1);
        counts.push(0);
        weights.push(0);
        this.distinctFrames += stack.length / 2;
        checkLimit(this.distinctFrames, MAX_DISTINCT_FRAMES, 'frames in distinct stacks');
        checkLimit(stacks.length, MAX_PROFILE_STACKS, 'distinct stacks');
        return stacks.length - 1;
      }
      if (areEqual(stacks[index], stack)) return index;
    }
  }

  /** A large profile keeps its stacks in shared typed arrays: half the size, and no work for the collector. */
  private copyOf(stack: number[] | Int32Array): Stack {
    if (this.distinctFrames < SLAB_NUMBERS) return Array.from(stack);
    if (this.slab.length < stack.length) this.slab = new Int32Array(SLAB_NUMBERS);
    const copy = this.slab.subarray(0, stack.length);
    copy.set(stack);
    this.slab = this.slab.subarray(stack.length);
    return copy;
  }

  /** Gives every stack a function to hold its self weight, and cuts an overdeep one at its root end. */
  private wellFormed(frames: number[] | Int32Array): number[] | Int32Array {
    const { functions } = this.profile;
    const start = frames.length > 0 && functions[frames[0]].kind === 'thread' ? 2 : 0;
    if (frames.length > MAX_STACK_DEPTH * 2) {
      const leafEnd = frames.slice(start + 2 - MAX_STACK_DEPTH * 2);
      return [...frames.slice(0, start), this.functionIndex(TRUNCATED), 0, ...leafEnd];
    }
    for (let i = start; i < frames.length; i += 2) if (!isTag(functions[frames[i]].kind)) return frames;
    return [...frames.slice(0, start), this.functionIndex(NO_FRAMES), 0, ...frames.slice(start)];
  }
}
