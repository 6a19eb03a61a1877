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

function kindOf(pprof: PprofIndex, mapping: number): number {
  const file = mapping === 0 ? '' : pprof.string(pprof.mappings.get(mapping, 0), 16);
  return FRAME_KINDS.indexOf(MAPPED_KINDS.find((name) => file === `[${name}]`) ?? 'unknown');
}

/** The functions and tags of a window: the fingerprint of each at little cost, and its name on demand. */
export class WindowFunctions {
  fingerprints: Int32Array;
  /** For each location: its function's index, or 0 if the file lacks it, and its line. */
  readonly locationFrames: Int32Array;
  /** For each function: its kind, and its id in the file or, for a tag, that of its string. */
  private readonly kinds = [-1];
  private readonly ids = [0];
  private readonly indexesOfTags = new Map<number, number>();
  private readonly view: DataView;
  /** Each user has its own, so that none can craft a name that spoils the entry of another's. */
  private readonly seeds: [number, number];

  constructor(
    private readonly pprof: PprofIndex,
    private readonly settings: ReadSettings,
  ) {
    this.fingerprints = new Int32Array(2 * (pprof.strings.size + 1));
    this.fingerprints.set(NO_FRAMES_FINGERPRINT);
    this.locationFrames = new Int32Array(2 * pprof.locations.size);
    this.view = new DataView(pprof.bytes.buffer, pprof.bytes.byteOffset, pprof.bytes.length);
    this.seeds = secretFingerprint(`user ${settings.ownerUid} ${settings.exactThreadNames}`);
    this.addLocations();
    // In a loop of their own, the waits for the memory overlap.
    for (let index = 1; index < this.ids.length; index++) this.normalise(index);
  }

  /** The index of the frame that shows a label's value. */
  ofTag(kind: 'thread' | 'class', value: number): number {
    const key = kind === 'thread' ? 2 * value : 2 * value + 1;
    let index = this.indexesOfTags.get(key);
    if (index === undefined) {
      index = this.add(FRAME_KINDS.indexOf(kind), value, value, 0);
      this.normalise(index);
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

  private addLocations(): void {
    const { pprof, locationFrames } = this;
    const { locations, functions } = pprof;
    const indexesById = new Int32Array(functions.size);
    const kindsByMapping: number[] = [];
    for (let location = 0; location < locations.size; location++) {
      if (!locations.has(location)) continue;
      const mapping = locations.get(location, 0);
      const id = locations.get(location, 1);
      kindsByMapping[mapping] ??= kindOf(pprof, mapping);
      if (this.kinds[indexesById[id]] !== kindsByMapping[mapping]) {
        indexesById[id] = this.add(kindsByMapping[mapping], id, functions.get(id, 0), functions.get(id, 1));
      }
      locationFrames[2 * location] = indexesById[id];
      locationFrames[2 * location + 1] = locations.get(location, 2);
    }
  }

  /** Until `normalise`, its fingerprint is that of its bytes. */
  private add(kind: number, id: number, name: number, file: number): number {
    const index = this.ids.push(id) - 1;
    this.kinds.push(kind);
    if (2 * index + 2 > this.fingerprints.length) this.fingerprints = withRoom(this.fingerprints, 2 * index + 2);
    // In the low word, the text's first byte could cancel the kind, and in the low bits its length.
    this.fingerprints[2 * index] = this.seeds[0];
    this.fingerprints[2 * index + 1] = this.seeds[1] ^ (kind << 16);
    this.addText(index, name);
    this.addText(index, file);
    return index;
  }

  private addText(index: number, string: number): void {
    const { view, fingerprints } = this;
    const start = this.pprof.strings.get(string, 0);
    const end = Math.min(this.pprof.strings.get(string, 1), start + MAX_NAME_BYTES);
    let low = fingerprints[2 * index];
    let high = fingerprints[2 * index + 1];
    for (let at = start; at < end; at += 4) {
      // The last word may overlap the one before it or, in a short text, be all of it.
      const word =
        end - start < 4 ? this.pprof.bytes.readUIntLE(start, end - start) : view.getInt32(Math.min(at, end - 4), true);
      low = Math.imul(low ^ word, 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul(high + low, 0x85ebca6b);
      high ^= high >>> 13;
      low = (low + high) | 0;
    }
    fingerprints[2 * index] = low;
    fingerprints[2 * index + 1] = high + end - start;
  }

  private normalise(index: number): void {
    const { fingerprints } = this;
    const low = fingerprints[2 * index];
    const high = fingerprints[2 * index + 1];
    let at = normalised.find(low, high);
    if (at === 0) {
      normalised.set(low, high, ...functionFingerprint(this.at(index)));
      at = normalised.find(low, high);
    }
    fingerprints[2 * index] = normalised.words[at];
    fingerprints[2 * index + 1] = normalised.words[at + 1];
  }
}
