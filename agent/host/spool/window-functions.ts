import { storable } from '../../../profile/builder.ts';
import {
  classTag,
  FRAME_KINDS,
  type FunctionInfo,
  MAX_NAME_LENGTH,
  NO_FRAMES,
  threadTag,
} from '../../../profile/model.ts';
import { libraryName, normaliseFunctionName, normaliseNativeName, threadPool } from '../../../profile/normalise.ts';
import { withRoom } from '../../../profile/pair-table.ts';
import { FingerprintCache, functionFingerprint, secretFingerprint } from '../stream/fingerprints.ts';
import type { PprofIndex } from './pprof-index.ts';

export interface ReadSettings {
  exactThreadNames: boolean;
  /** The user whose spool the file came from. */
  ownerUid: number;
}

/** The index of `[no frames]` in every window. */
export const NO_FRAMES_INDEX = 0;
const MAX_NAME_BYTES = MAX_NAME_LENGTH * 4;
const MAX_LABEL_BYTES = 1024;
const MAPPED_KINDS = ['java', 'native', 'jvm', 'kernel', 'marker'] as const;
const NO_FRAMES_FINGERPRINT = functionFingerprint(NO_FRAMES);

/** For all windows: by the fingerprint of a function's bytes in a file, that of the function once it is normalised. */
const normalised = new FingerprintCache(1 << 19);

/** The rules for generated names know a class by the method that follows it. */
function normaliseClassName(name: string): string {
  const arrayAt = name.includes('[') ? name.indexOf('[') : name.length;
  return normaliseFunctionName(`${name.slice(0, arrayAt)}.m`).slice(0, -2) + name.slice(arrayAt);
}

/** The functions and tags of a window: the fingerprint of each at little cost, and its name on demand. */
export class WindowFunctions {
  fingerprints: Int32Array;
  /** For each function: its kind, and its id in the file or, for a tag, that of its string. */
  private readonly kinds = [0];
  private readonly ids = [0];
  private readonly indexesById: Int32Array;
  private readonly indexesOfTags = new Map<number, number>();
  private readonly kindsByMapping: Int8Array;
  private readonly view: DataView;
  /** Each user has its own, so that none can craft a name that spoils the entry of another's. */
  private readonly seeds: [number, number];
  private low = 0;
  private high = 0;

  constructor(
    private readonly pprof: PprofIndex,
    private readonly settings: ReadSettings,
  ) {
    this.fingerprints = new Int32Array(2 * (pprof.strings.size + 1));
    this.fingerprints.set(NO_FRAMES_FINGERPRINT);
    this.indexesById = new Int32Array(pprof.functions.size);
    this.kindsByMapping = new Int8Array(pprof.mappings.size + 1).fill(-1);
    this.view = new DataView(pprof.bytes.buffer, pprof.bytes.byteOffset, pprof.bytes.length);
    this.seeds = secretFingerprint(`user ${settings.ownerUid} ${settings.exactThreadNames}`);
  }

  /** The index of a location's function. Throws if anything in it is damaged. */
  ofLocation(location: number): number {
    const { locations, functions } = this.pprof;
    const kind = this.kindOf(locations.get(location, 0));
    const id = locations.get(location, 1);
    const name = functions.get(id, 0);
    const known = this.indexesById[id];
    if (known > 0 && this.kinds[known] === kind) return known;
    this.indexesById[id] = this.add(kind, id, name, functions.get(id, 1));
    return this.indexesById[id];
  }

  /** The index of the frame that shows a label's value. */
  ofTag(kind: 'thread' | 'class', value: number): number {
    const key = kind === 'thread' ? 2 * value : 2 * value + 1;
    let index = this.indexesOfTags.get(key);
    if (index === undefined) {
      index = this.add(FRAME_KINDS.indexOf(kind), value, value, 0);
      this.indexesOfTags.set(key, index);
    }
    return index;
  }

  at(index: number): FunctionInfo {
    const { pprof } = this;
    if (index === NO_FRAMES_INDEX) return NO_FRAMES;
    const id = this.ids[index];
    const kind = FRAME_KINDS[this.kinds[index]];
    if (kind === 'thread') {
      const thread = pprof.string(id, MAX_LABEL_BYTES);
      return threadTag(storable(this.settings.exactThreadNames ? thread : threadPool(thread)));
    }
    if (kind === 'class') return classTag(storable(normaliseClassName(pprof.string(id, MAX_LABEL_BYTES))));
    const name = pprof.string(pprof.functions.get(id, 0), MAX_NAME_BYTES);
    const file = pprof.string(pprof.functions.get(id, 1), MAX_NAME_BYTES);
    const normal = kind === 'java' ? normaliseFunctionName(name) : normaliseNativeName(name);
    return { name: storable(normal || '[unknown]'), file: storable(libraryName(file) ?? file), kind };
  }

  private add(kind: number, id: number, name: number, file: number): number {
    // In `low`, the text's first byte could cancel the kind.
    this.low = this.seeds[0];
    this.high = this.seeds[1] ^ kind;
    this.addToFingerprint(name);
    this.addToFingerprint(file);
    const index = this.ids.push(id) - 1;
    this.kinds.push(kind);
    let at = normalised.find(this.low, this.high);
    if (at === 0) {
      normalised.set(this.low, this.high, ...functionFingerprint(this.at(index)));
      at = normalised.find(this.low, this.high);
    }
    if (2 * index + 2 > this.fingerprints.length) this.fingerprints = withRoom(this.fingerprints, 2 * index + 2);
    this.fingerprints[2 * index] = normalised.words[at];
    this.fingerprints[2 * index + 1] = normalised.words[at + 1];
    return index;
  }

  private addToFingerprint(string: number): void {
    const { view } = this;
    const start = this.pprof.strings.get(string, 0);
    const end = Math.min(this.pprof.strings.get(string, 1), start + MAX_NAME_BYTES);
    let { low, high } = this;
    for (let at = start; at <= end; at += 4) {
      let word = 1;
      // The last word has the bytes that remain, under a 1 that marks their count.
      if (at + 4 <= end) word = view.getInt32(at, true);
      else for (let rest = at; rest < end; rest++) word = (word << 8) | view.getUint8(rest);
      low = Math.imul(low ^ word, 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul(high + low, 0x85ebca6b);
      high ^= high >>> 13;
      low = (low + high) | 0;
    }
    this.low = low;
    this.high = (high + end - start) | 0;
  }

  private kindOf(mapping: number): number {
    const { pprof, kindsByMapping } = this;
    if (kindsByMapping[mapping] >= 0) return kindsByMapping[mapping];
    const file = mapping === 0 ? '' : pprof.string(pprof.mappings.get(mapping, 0), 16);
    kindsByMapping[mapping] = FRAME_KINDS.indexOf(MAPPED_KINDS.find((name) => file === `[${name}]`) ?? 'unknown');
    return kindsByMapping[mapping];
  }
}
