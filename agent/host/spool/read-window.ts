import { ProfileBuilder } from '../../../profile/builder.ts';
import { UserError } from '../../../profile/errors.ts';
import { type PprofLocation, readPprof } from '../../../profile/formats/pprof-read.ts';
import { type FrameKind, type Profile, sum, threadTag } from '../../../profile/model.ts';
import { normaliseFunctionName, threadPool } from '../../../profile/normalise.ts';
import { MAX_WINDOW_STACKS } from '../../../proto/ingest-service.ts';

export const MAX_SPOOL_FILE_BYTES = 32 << 20;
/** Bounds the memory that one file can claim. */
const MAX_FRAMES = 8_000_000;
const MAX_UINT32 = 2 ** 32 - 1;

const KINDS_BY_MAPPING = new Map<string, FrameKind>([
  ['[java]', 'java'],
  ['[native]', 'native'],
  ['[jvm]', 'jvm'],
  ['[kernel]', 'kernel'],
  ['[marker]', 'marker'],
]);

export interface SpoolWindow {
  profile: Profile;
  unit: string;
  startMs: number;
  durationMs: number;
  period: number;
  /** Empty if the file does not say. */
  mode: string;
  failedSamples: number;
  /** Since the run began. */
  droppedSamples: number;
  /** Windows of other, ended runs that the agent deleted when it started. */
  evictedWindows: number;
}

function checked(value: number, max: number, what: string): number {
  if (Number.isInteger(value) && value >= 0 && value <= max) return value;
  throw new UserError(`its ${what} is out of range`);
}

/** A location's frames, root first, as a stack holds them. */
function framesOf({ mapping, lines }: PprofLocation, builder: ProfileBuilder, indexes: Map<object, number>): number[] {
  const kind = KINDS_BY_MAPPING.get(mapping) ?? 'unknown';
  const frames: number[] = [];
  for (let i = lines.length - 1; i >= 0; i--) {
    const { function: source, line } = lines[i];
    let index = indexes.get(source);
    if (index === undefined || builder.profile.functions[index].kind !== kind) {
      const name = kind === 'java' ? normaliseFunctionName(source.name) : source.name;
      index = builder.functionIndex({ name: name || '[unknown]', file: source.file, kind });
      indexes.set(source, index);
    }
    frames.push(index, line);
  }
  return frames;
}

/** Reads a window as an agent wrote it. A `UserError` says, as a clause, what is wrong with the file. */
export function readSpoolWindow(bytes: Uint8Array, exactThreadNames: boolean): SpoolWindow {
  if (bytes.length === 0) throw new UserError('it is empty');
  const pprof = readPprof(bytes);
  if (pprof.sampleTypes.length < 2) throw new UserError('it does not hold both counts and weights');
  if (pprof.startMs <= 0) throw new UserError('it has no start time');

  const builder = new ProfileBuilder();
  const { profile } = builder;
  const functionIndexes = new Map<object, number>();
  const locationFrames = new Array<number[] | undefined>(pprof.locations.length);
  const threadIndexes = new Map<string, number>();
  let frameCount = 0;
  for (const { locations, values, labels } of pprof.samples()) {
    const frames: number[] = [];
    const thread = labels.get('thread');
    if (typeof thread === 'string') {
      const tag =
        threadIndexes.get(thread) ??
        builder.functionIndex(threadTag(exactThreadNames ? thread.slice(0, 256) : threadPool(thread)));
      threadIndexes.set(thread, tag);
      frames.push(tag, 0);
    }
    for (let i = locations.length - 1; i >= 0; i--) {
      locationFrames[locations[i]] ??= framesOf(pprof.locations[locations[i]], builder, functionIndexes);
      const own = locationFrames[locations[i]] as number[];
      frameCount += own.length / 2;
      if (frameCount > MAX_FRAMES) throw new UserError(`it has more than ${MAX_FRAMES} frames`, 'too-large');
      for (let j = 0; j < own.length; j++) frames.push(own[j]);
    }
    const count = checked(values[0], MAX_UINT32, 'sample count');
    const weight = checked(values[1], Number.MAX_SAFE_INTEGER, 'sample weight');
    if (count > 0 || weight > 0) builder.add(frames, count, weight);
    if (profile.stacks.length > MAX_WINDOW_STACKS) {
      throw new UserError(`it has more than ${MAX_WINDOW_STACKS} stacks`, 'too-large');
    }
  }
  checked(sum(profile.weights), Number.MAX_SAFE_INTEGER, 'total weight');
  const samples = checked(sum(profile.counts), MAX_UINT32, 'total of samples');

  const comment = (key: string): string =>
    pprof.comments.find((text) => text.startsWith(`${key}=`))?.slice(key.length + 1) ?? '';
  const counter = (key: string): number => checked(Number(comment(key)), Number.MAX_SAFE_INTEGER, key);
  return {
    profile,
    unit: pprof.sampleTypes[1].unit.slice(0, 64),
    startMs: checked(pprof.startMs, Number.MAX_SAFE_INTEGER, 'start time'),
    durationMs: checked(pprof.durationMs, MAX_UINT32, 'duration'),
    period: checked(pprof.period, Number.MAX_SAFE_INTEGER, 'period'),
    mode: /^\w{1,32}$/.test(comment('mode')) ? comment('mode') : '',
    failedSamples: Math.min(samples, counter('failed_samples') + counter('overflow_samples')),
    droppedSamples: counter('dropped_samples'),
    evictedWindows: counter('evicted_windows'),
  };
}
