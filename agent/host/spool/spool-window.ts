import { UserError } from '../../../profile/errors.ts';
import { sum } from '../../../profile/model.ts';
import { isSignalValue, SIGNAL_NAMES, type SignalValues } from '../../../profile/signals.ts';
import type { LazyProfile } from '../stream/window.ts';
import { PprofIndex } from './pprof-index.ts';
import type { ReadSettings } from './window-functions.ts';
import { mergeSamples } from './window-samples.ts';

export const MAX_SPOOL_FILE_BYTES = 32 << 20;
const MAX_UINT32 = 2 ** 32 - 1;
const MAX_COMMENTS = 256;
const MAX_WORD_BYTES = 64;

export interface SpoolWindow {
  profile: LazyProfile;
  unit: string;
  startMs: number;
  durationMs: number;
  period: number;
  /** Empty if the file does not say. */
  mode: string;
  /** Its type was turned on while the JVM ran, and misses what came before. */
  beganLate: boolean;
  failedSamples: number;
  /** Since the run began, of all types. */
  droppedSamples: number;
  /** Those of them that are of this window's type. */
  droppedSamplesOfType: number;
  /** Windows of other, ended runs that the agent deleted when it started. */
  evictedWindows: number;
  /** Threads that had no CPU timer. */
  untimedThreads: number;
  signals?: SignalValues;
}

function checked(value: number, max: number, what: string): number {
  if (Number.isInteger(value) && value >= 0 && value <= max) return value;
  throw new UserError(`its ${what} is out of range`);
}

/** A signal that makes no sense is unknown, which is no reason to set the samples aside. */
function signalsOf(comment: (key: string) => string): SignalValues | undefined {
  const known = SIGNAL_NAMES.flatMap((name) => {
    const text = comment(`signal.${name}`);
    return text !== '' && isSignalValue(Number(text)) ? [[name, Number(text)]] : [];
  });
  return known.length > 0 ? Object.fromEntries(known) : undefined;
}

/** Reads a window as an agent wrote it. A `UserError` says, as a clause, what is wrong with the file. */
export function readSpoolWindow(bytes: Buffer, settings: ReadSettings): SpoolWindow {
  if (bytes.length === 0) throw new UserError('it is empty');
  const pprof = new PprofIndex(bytes);
  if (pprof.sampleTypes.size < 2) throw new UserError('it does not hold both counts and weights');
  if (pprof.startNanos === 0) throw new UserError('it has no start time');
  const profile = mergeSamples(pprof, settings);
  checked(sum(profile.weights), Number.MAX_SAFE_INTEGER, 'total weight');
  const samples = checked(sum(profile.counts), MAX_UINT32, 'total of samples');

  const comments = pprof.comments.slice(0, MAX_COMMENTS).map((index) => pprof.string(index, MAX_WORD_BYTES));
  const comment = (key: string): string =>
    comments.find((text) => text.startsWith(`${key}=`))?.slice(key.length + 1) ?? '';
  const counter = (key: string): number => checked(Number(comment(key)), Number.MAX_SAFE_INTEGER, key);
  return {
    profile,
    unit: pprof.string(pprof.sampleTypes.get(1, 0), MAX_WORD_BYTES),
    // Rounding first undoes the error of holding nanoseconds in a double.
    startMs: checked(Math.floor(Math.round(pprof.startNanos / 1e3) / 1e3), Number.MAX_SAFE_INTEGER, 'start time'),
    durationMs: checked(Math.round(pprof.durationNanos / 1e6), MAX_UINT32, 'duration'),
    period: checked(pprof.period, Number.MAX_SAFE_INTEGER, 'period'),
    mode: /^\w{1,32}$/.test(comment('mode')) ? comment('mode') : '',
    beganLate: comment('began_late') === '1',
    failedSamples: Math.min(samples, counter('failed_samples') + counter('overflow_samples')),
    droppedSamples: counter('dropped_samples'),
    droppedSamplesOfType: counter('dropped_samples_of_type'),
    evictedWindows: counter('evicted_windows'),
    untimedThreads: counter('untimed_threads'),
    signals: signalsOf(comment),
  };
}
