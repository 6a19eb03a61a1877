import { ByteReader } from '../../../profile/bytes.ts';
import { UserError } from '../../../profile/errors.ts';
import { sum } from '../../../profile/model.ts';
import { MAX_WINDOW_STACKS } from '../../../proto/ingest-service.ts';
import type { LazyProfile } from '../stream/window.ts';
import { PprofIndex } from './pprof-index.ts';
import { type ReadSettings, WindowFrames } from './window-frames.ts';

export const MAX_SPOOL_FILE_BYTES = 32 << 20;
const MAX_UINT32 = 2 ** 32 - 1;
const MAX_WORD_BYTES = 64;

export interface SpoolWindow {
  profile: LazyProfile;
  ids: Uint8Array;
  unit: string;
  startMs: number;
  durationMs: number;
  period: number;
  /** Empty if the file does not say. */
  mode: string;
  failedSamples: number;
  /** Since the run began, of all types. */
  droppedSamples: number;
  /** Those of them that are of this window's type. */
  droppedSamplesOfType: number;
  /** Windows of other, ended runs that the agent deleted when it started. */
  evictedWindows: number;
  /** Threads that had no CPU timer. */
  untimedThreads: number;
}

function checked(value: number, max: number, what: string): number {
  if (Number.isInteger(value) && value >= 0 && value <= max) return value;
  throw new UserError(`its ${what} is out of range`);
}

/** Adds up the samples that have the same stack, as many do once names and threads are normalised. */
function mergeSamples(pprof: PprofIndex, settings: ReadSettings): Pick<SpoolWindow, 'profile' | 'ids'> {
  const frames = new WindowFrames(pprof, settings);
  const indexesById = new Map<string, number>();
  const [firstSamples, counts, weights]: number[][] = [[], [], []];
  for (let sample = 0; sample < pprof.samples.size; sample++) {
    const fields = pprof.entry(pprof.samples, sample);
    const values = new ByteReader(pprof.bytes, fields.start(2), fields.ends[2]);
    const [count, weight] = [values.varint(), values.varint()];
    if (count === 0 && weight === 0) continue;
    const id = frames.stackId(sample);
    const index = indexesById.get(id) ?? firstSamples.push(sample) - 1;
    if (index >= MAX_WINDOW_STACKS) throw new UserError(`it has more than ${MAX_WINDOW_STACKS} stacks`, 'too-large');
    indexesById.set(id, index);
    counts[index] = (counts[index] ?? 0) + count;
    weights[index] = (weights[index] ?? 0) + weight;
  }
  const stacks = { at: (index: number): number[] => frames.stack(firstSamples[index]) };
  const functions = { at: frames.functionInfo.bind(frames) };
  return {
    profile: { counts, weights, stacks, functions, copyDigest: frames.copyDigest.bind(frames) },
    ids: Buffer.from([...indexesById.keys()].join(''), 'latin1'),
  };
}

/** Reads a window as an agent wrote it. A `UserError` says, as a clause, what is wrong with the file. */
export function readSpoolWindow(bytes: Buffer, settings: ReadSettings): SpoolWindow {
  if (bytes.length === 0) throw new UserError('it is empty');
  const pprof = new PprofIndex(bytes);
  if (pprof.sampleTypes.size < 2) throw new UserError('it does not hold both counts and weights');
  if (pprof.startNanos === 0) throw new UserError('it has no start time');
  const { profile, ids } = mergeSamples(pprof, settings);
  checked(sum(profile.weights), Number.MAX_SAFE_INTEGER, 'total weight');
  const samples = checked(sum(profile.counts), MAX_UINT32, 'total of samples');

  const comments = pprof.comments.map((index) => pprof.string(index, MAX_WORD_BYTES));
  const comment = (key: string): string =>
    comments.find((text) => text.startsWith(`${key}=`))?.slice(key.length + 1) ?? '';
  const counter = (key: string): number => checked(Number(comment(key)), Number.MAX_SAFE_INTEGER, key);
  return {
    profile,
    ids,
    unit: pprof.string(pprof.entry(pprof.sampleTypes, 1).values[2], MAX_WORD_BYTES),
    // Rounding first undoes the error of holding nanoseconds in a double.
    startMs: checked(Math.floor(Math.round(pprof.startNanos / 1e3) / 1e3), Number.MAX_SAFE_INTEGER, 'start time'),
    durationMs: checked(Math.round(pprof.durationNanos / 1e6), MAX_UINT32, 'duration'),
    period: checked(pprof.period, Number.MAX_SAFE_INTEGER, 'period'),
    mode: /^\w{1,32}$/.test(comment('mode')) ? comment('mode') : '',
    failedSamples: Math.min(samples, counter('failed_samples') + counter('overflow_samples')),
    droppedSamples: counter('dropped_samples'),
    droppedSamplesOfType: counter('dropped_samples_of_type'),
    evictedWindows: counter('evicted_windows'),
    untimedThreads: counter('untimed_threads'),
  };
}
