import { hash } from 'node:crypto';
import { storable } from '../../../profile/builder.ts';
import { UserError } from '../../../profile/errors.ts';
import {
  classTag,
  FRAME_KINDS,
  type FunctionInfo,
  MAX_NAME_LENGTH,
  MAX_STACK_DEPTH,
  NO_FRAMES,
  threadTag,
} from '../../../profile/model.ts';
import { libraryName, normaliseFunctionName, normaliseNativeName, threadPool } from '../../../profile/normalise.ts';
import { DIGEST_WORDS, STACK_ID_BYTES, writeFunctionDigest } from '../../../profile/stack-id.ts';
import { DigestCache } from './digest-cache.ts';
import { Cursor, Fields, type PprofIndex } from './pprof-index.ts';

export interface ReadSettings {
  exactThreadNames: boolean;
  /** The user whose spool the file came from. */
  ownerUid: number;
}

const FRAME_WORDS = DIGEST_WORDS + 1;
const MAX_NAME_BYTES = MAX_NAME_LENGTH * 4;
const MAX_LABEL_BYTES = 1024;
const MAPPED_KINDS = ['java', 'native', 'jvm', 'kernel', 'marker'] as const;
/** Function numbers are a pprof id times this, plus the kind. Tags take a string's index for the id. */
const KINDS = 16;
const THREAD = FRAME_KINDS.indexOf('thread');
const CLASS = FRAME_KINDS.indexOf('class');
const NO_FRAMES_NUMBER = KINDS - 1;
/** Field 3 of a sample, with a length. */
const LABEL_TAG = 0x1a;

// What a stack's id is the hash of. Filled from the end, since pprof lists the leaf first.
const message = new Int32Array(MAX_STACK_DEPTH * FRAME_WORDS);

/** The rules for generated names know a class by the method that follows it. */
function normaliseClassName(name: string): string {
  const arrayAt = name.includes('[') ? name.indexOf('[') : name.length;
  return normaliseFunctionName(`${name.slice(0, arrayAt)}.m`).slice(0, -2) + name.slice(arrayAt);
}

/** The stacks of a window's samples: the id of each at little cost, and its frames and names on demand. */
export class WindowFrames {
  /** For each location that has been used: its function's number plus one, and its digest and line. */
  private readonly functionNumbers: Int32Array;
  private readonly words: Int32Array;
  /** A location of each function of the stacks that were asked for. */
  private readonly locationsByFunction = new Map<number, number>();
  private readonly kindsByMapping = new Map<number, number>();
  /** The same words for frames that are not locations, by function number. */
  private readonly tags = new Map<number, Int32Array>();
  /** By the index of a label's key, the kind of tag that it gives, or -1. */
  private readonly kindsByLabel = new Map<number, number>();
  private readonly digests: DigestCache;
  private readonly inner: Fields;

  constructor(
    private readonly pprof: PprofIndex,
    private readonly settings: ReadSettings,
  ) {
    this.functionNumbers = new Int32Array(pprof.locations.size);
    this.words = new Int32Array(pprof.locations.size * FRAME_WORDS);
    this.digests = new DigestCache(pprof.bytes, settings.ownerUid);
    this.inner = new Fields(pprof.bytes);
  }

  /** The id of a sample's stack, a character for each byte. Throws if anything in the stack is damaged. */
  stackId(sample: number): string {
    const { functionNumbers, words } = this;
    const { locations, thread, leaf } = this.readSample(sample);
    let at = message.length;
    if (leaf !== undefined) {
      at -= FRAME_WORDS;
      message.set(this.tagWords(leaf), at);
    }
    const hasFrames = locations.hasMore;
    while (locations.hasMore) {
      const location = locations.small();
      if (!(functionNumbers[location] > 0)) this.resolve(location);
      at -= FRAME_WORDS;
      if (at < FRAME_WORDS) throw new UserError(`a stack in it has ${MAX_STACK_DEPTH} frames or more`, 'too-large');
      const from = location * FRAME_WORDS;
      message[at] = words[from];
      message[at + 1] = words[from + 1];
      message[at + 2] = words[from + 2];
      message[at + 3] = words[from + 3];
      message[at + 4] = words[from + 4];
    }
    if (!hasFrames) {
      at -= FRAME_WORDS;
      message.set(this.tagWords(NO_FRAMES_NUMBER), at);
    }
    if (thread !== undefined) {
      at -= FRAME_WORDS;
      message.set(this.tagWords(thread), at);
    }
    return hash('sha256', message.subarray(at), 'binary').slice(0, STACK_ID_BYTES);
  }

  /** The frames of a sample whose id was taken: root first, a function's number and a line for each. */
  stack(sample: number): number[] {
    const { locations, thread, leaf } = this.readSample(sample);
    const backwards = leaf === undefined ? [] : [0, leaf];
    if (!locations.hasMore) backwards.push(0, NO_FRAMES_NUMBER);
    while (locations.hasMore) {
      const location = locations.small();
      const functionNumber = this.functionNumbers[location] - 1;
      this.locationsByFunction.set(functionNumber, location);
      backwards.push(this.words[location * FRAME_WORDS + DIGEST_WORDS], functionNumber);
    }
    if (thread !== undefined) backwards.push(0, thread);
    return backwards.reverse();
  }

  copyDigest(functionNumber: number, target: Int32Array, offset: number): void {
    const location = this.locationsByFunction.get(functionNumber);
    const words = location === undefined ? this.tagWords(functionNumber) : this.words;
    for (let word = 0; word < DIGEST_WORDS; word++) target[offset + word] = words[(location ?? 0) * FRAME_WORDS + word];
  }

  functionInfo(functionNumber: number): FunctionInfo {
    const { pprof } = this;
    if (functionNumber === NO_FRAMES_NUMBER) return NO_FRAMES;
    const id = Math.floor(functionNumber / KINDS);
    const kind = FRAME_KINDS[functionNumber - id * KINDS];
    if (kind === 'thread') {
      const thread = pprof.string(id, MAX_LABEL_BYTES);
      return threadTag(storable(this.settings.exactThreadNames ? thread : threadPool(thread)));
    }
    if (kind === 'class') return classTag(storable(normaliseClassName(pprof.string(id, MAX_LABEL_BYTES))));
    const { values } = pprof.entry(pprof.functions, id);
    const [name, file] = [pprof.string(values[2], MAX_NAME_BYTES), pprof.string(values[4], MAX_NAME_BYTES)];
    const normal = kind === 'java' ? normaliseFunctionName(name) : normaliseNativeName(name);
    return { name: storable(normal || '[unknown]'), file: storable(libraryName(file) ?? file), kind };
  }

  /** A sample's locations, leaf first, and the function numbers of its thread's tag and its class's. */
  private readSample(sample: number): { locations: Cursor; thread?: number; leaf?: number } {
    const { pprof } = this;
    const fields = pprof.entry(pprof.samples, sample);
    const locations = new Cursor(pprof.bytes, fields.start(1), fields.ends[1]);
    let thread: number | undefined;
    let leaf: number | undefined;
    for (const rest = new Cursor(pprof.bytes, pprof.samples.start(sample), pprof.samples.end(sample)); rest.hasMore; ) {
      const tag = rest.small();
      if (tag !== LABEL_TAG) {
        rest.skipValue(tag & 7);
        continue;
      }
      const label = this.inner.read(rest.content(), rest.position).values;
      const kind = this.kindOfLabel(label[1]);
      if (kind === THREAD) thread = label[2] * KINDS + THREAD;
      else if (kind === CLASS) leaf = label[2] * KINDS + CLASS;
    }
    return { locations, thread, leaf };
  }

  /** Later agents may add other labels. */
  private kindOfLabel(key: number): number {
    let kind = this.kindsByLabel.get(key);
    if (kind === undefined) {
      const name = this.pprof.string(key, 8);
      kind = [THREAD, CLASS].find((tag) => FRAME_KINDS[tag] === name) ?? -1;
      this.kindsByLabel.set(key, kind);
    }
    return kind;
  }

  private tagWords(functionNumber: number): Int32Array {
    let words = this.tags.get(functionNumber);
    if (!words) {
      words = new Int32Array(FRAME_WORDS);
      writeFunctionDigest(this.functionInfo(functionNumber), words, 0);
      this.tags.set(functionNumber, words);
    }
    return words;
  }

  private resolve(location: number): void {
    const { pprof, digests, words } = this;
    const fields = pprof.entry(pprof.locations, location);
    const line = this.inner.read(fields.start(4), fields.ends[4]).values;
    const kind = this.kindOf(fields.values[2]);
    const names = pprof.entry(pprof.functions, line[1]).values;
    digests.begin(kind);
    this.addToFingerprint(names[2]);
    this.addToFingerprint(names[4]);
    const functionNumber = line[1] * KINDS + kind;
    const offset = location * FRAME_WORDS;
    if (!digests.load(words, offset)) {
      writeFunctionDigest(this.functionInfo(functionNumber), words, offset);
      digests.store(words, offset);
    }
    words[offset + DIGEST_WORDS] = Math.max(0, line[2]);
    this.functionNumbers[location] = functionNumber + 1;
  }

  private addToFingerprint(string: number): void {
    const start = this.pprof.strings.start(string);
    this.digests.addText(start, Math.min(this.pprof.strings.end(string), start + MAX_NAME_BYTES));
  }

  private kindOf(mapping: number): number {
    let kind = this.kindsByMapping.get(mapping);
    if (kind === undefined) {
      const { pprof } = this;
      const file = mapping === 0 ? '' : pprof.string(pprof.entry(pprof.mappings, mapping).values[5], 16);
      kind = FRAME_KINDS.indexOf(MAPPED_KINDS.find((name) => file === `[${name}]`) ?? 'unknown');
      this.kindsByMapping.set(mapping, kind);
    }
    return kind;
  }
}
