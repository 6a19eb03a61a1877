import { UserError } from '../../../profile/errors.ts';
import { MAX_STACK_DEPTH, tagValue } from '../../../profile/model.ts';
import { PairTable } from '../../../profile/pair-table.ts';
import { Fields } from '../../../profile/protobuf-fields.ts';
import { CLASS_TAG, labelTag, POOL_TAG, type Tag, type TagColumn } from '../../../profile/tags.ts';
import { MAX_WINDOW_STACKS } from '../../../proto/ingest-service.ts';
import { StackFingerprint } from '../stream/fingerprints.ts';
import type { LazyProfile } from '../stream/window.ts';
import { numbersOf, type PprofIndex, small } from './pprof-index.ts';
import { NO_FRAMES_INDEX, type ReadSettings, WindowFunctions } from './window-functions.ts';
import { WindowTags } from './window-tags.ts';

/** The last sample's frames, without its tags. Filled from the end, since pprof lists the leaf first. */
const frames = new Int32Array(2 * MAX_STACK_DEPTH);

interface Sample {
  count: number;
  weight: number;
  /** Where it starts in `frames`. */
  start: number;
  /** The indexes of its tags among the functions, or 0. */
  thread: number;
  leaf: number;
  /** The number of its set of other tags, or 0. */
  tagSet: number;
}

/** Reads the samples of a window, one at a time. */
class SampleReader {
  private readonly inner: Fields;
  private readonly labelNames = new Map<number, string>();

  constructor(
    private readonly pprof: PprofIndex,
    private readonly functions: WindowFunctions,
    private readonly tags: WindowTags,
  ) {
    this.inner = new Fields(pprof.bytes);
  }

  /** Throws if anything in the sample is damaged. */
  read(index: number): Sample {
    const { bytes, samples } = this.pprof;
    const sample = { count: 0, weight: 0, start: frames.length, thread: 0, leaf: 0, tagSet: 0 };
    for (const fields = new Fields(bytes, samples.get(index, 0), samples.get(index, 1)); fields.next(); ) {
      if (fields.number === 1) sample.start = this.readFrames(fields.message(this.inner));
      else if (fields.number === 2) {
        const values = fields.message(this.inner);
        sample.count = values.varint();
        sample.weight = values.varint();
      } else if (fields.number === 3) {
        const label = numbersOf(fields.message(this.inner));
        const name = this.labelName(label[1]);
        if (name === 'thread') sample.thread = this.functions.ofTag('thread', label[2]);
        else if (name === 'class') sample.leaf = this.functions.ofTag('class', label[2]);
        else this.tags.addLabel(labelTag(name), label[2]);
      } else fields.ignore();
    }
    sample.tagSet = this.tags.endSample();
    if (sample.start === frames.length) {
      sample.start -= 2;
      frames.set([NO_FRAMES_INDEX, 0], sample.start);
    }
    if (sample.start < (sample.leaf > 0 ? 4 : 2)) throw tooDeep();
    return sample;
  }

  /** A sample's frames with its tags, root first. */
  stack(index: number): Int32Array {
    const { start, thread, leaf } = this.read(index);
    const root = thread > 0 ? 2 : 0;
    const stack = new Int32Array(root + frames.length - start + (leaf > 0 ? 2 : 0));
    stack[0] = thread;
    stack[stack.length - 2] = leaf;
    stack.set(frames.subarray(start), root);
    return stack;
  }

  private readFrames(locations: Fields): number {
    const { locationFrames } = this.functions;
    const { buffer, end } = locations;
    let at = frames.length;
    for (let { position } = locations; position < end; at -= 2) {
      if (at === 0) throw tooDeep();
      // Ids of one byte and of two alternate at random, so a branch between them would cost more than all else here.
      const first = buffer[position];
      const second = position + 1 < end ? buffer[position + 1] : 128;
      let location = (first & 127) | ((second << 7) & -(first >> 7));
      if ((first & second) < 128) position += 1 + (first >> 7);
      else {
        locations.position = position;
        location = small(locations.varint());
        position = locations.position;
      }
      if (!(locationFrames[2 * location] > 0)) throw this.pprof.locations.missing(location);
      frames[at - 2] = locationFrames[2 * location];
      frames[at - 1] = locationFrames[2 * location + 1];
    }
    return at;
  }

  private labelName(string: number): string {
    if (!this.labelNames.has(string)) this.labelNames.set(string, this.pprof.string(string, 32));
    return this.labelNames.get(string) ?? '';
  }
}

function tooDeep(): UserError {
  return new UserError(`a stack in it has ${MAX_STACK_DEPTH} frames or more`, 'too-large');
}

/** A tag's column, from the index of each entry's tag among the functions. Many threads are of one pool. */
function tagColumn(tag: Tag, indexes: number[], functions: WindowFunctions): TagColumn {
  const { fingerprints } = functions;
  const distinct = new PairTable();
  const values: string[] = [];
  const places = indexes.map((index) => {
    const place = index > 0 ? distinct.intern(fingerprints[2 * index], fingerprints[2 * index + 1]) + 1 : 0;
    if (place > values.length) values.push(tagValue(functions.at(index)));
    return place;
  });
  return { tag, values, places };
}

/** Adds up the samples that have the same stack and tags, as many do once names and threads are normalised. */
export function mergeSamples(pprof: PprofIndex, settings: ReadSettings): LazyProfile {
  const functions = new WindowFunctions(pprof, settings);
  const tags = new WindowTags(pprof);
  const reader = new SampleReader(pprof, functions, tags);
  const entries = new PairTable();
  const stackFingerprints = new Int32Array(2 * Math.min(pprof.samples.size, MAX_WINDOW_STACKS));
  const [firstSamples, counts, weights, threads, leaves, tagSets]: number[][] = [[], [], [], [], [], []];
  for (let index = 0; index < pprof.samples.size; index++) {
    const { count, weight, start, thread, leaf, tagSet } = reader.read(index);
    if (count === 0 && weight === 0) continue;
    const { fingerprints } = functions;
    const { low, high } = new StackFingerprint(fingerprints).addAll(frames, start, frames.length);
    const entry = entries.intern(
      low ^ fingerprints[2 * thread] ^ fingerprints[2 * leaf] ^ tagSet,
      high ^ fingerprints[2 * thread + 1] ^ fingerprints[2 * leaf + 1],
    );
    if (entry < counts.length) {
      counts[entry] += count;
      weights[entry] += weight;
      continue;
    }
    if (entry >= MAX_WINDOW_STACKS) throw new UserError(`it has more than ${MAX_WINDOW_STACKS} stacks`, 'too-large');
    stackFingerprints[2 * entry] = low;
    stackFingerprints[2 * entry + 1] = high;
    firstSamples.push(index);
    counts.push(count);
    weights.push(weight);
    threads.push(thread);
    leaves.push(leaf);
    tagSets.push(tagSet);
  }
  return {
    counts,
    weights,
    stacks: { at: (entry) => reader.stack(firstSamples[entry]) },
    functions,
    tags: [tagColumn(POOL_TAG, threads, functions), tagColumn(CLASS_TAG, leaves, functions), ...tags.columns(tagSets)],
    stackFingerprints,
    functionFingerprints: functions.fingerprints,
    heldBytes: 2 * pprof.bytes.length,
  };
}
