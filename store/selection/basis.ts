import type { Narrowed } from '../../profile/narrowing.ts';
import { isSnapshot, profileType } from '../../profile/profile-types.ts';
import type { TimeRange } from '../../profile/time.ts';
import type { Counts } from '../counts.ts';
import { modesOf, samplingWarnings } from './biases.ts';
import { droppedIn, lossWarnings } from './loss-warnings.ts';
import type { Scope } from './scope.ts';

/** What was read for a view, and what its narrowing kept. */
export interface Measured extends Partial<Pick<Narrowed, 'trimmed' | 'searched'>> {
  counts: Counts;
  total: number;
}

/** What every answer about samples says of itself, and all views of one selection agree on. The API's schemas explain it. */
export interface Figures extends TimeRange {
  unit: string;
  averaged?: boolean;
  isUntimed?: boolean;
  samples: number;
  isCounted?: boolean;
  failedSamples: number;
  droppedSamples: number;
  modes: string[];
  warnings: string[];
  total: number;
  selectionTotal: number;
  trimmed: number;
}

/** With fewer, a share of 10% is uncertain by about two points. */
const FEW_SAMPLES = 1000;
/** A share of failed or trimmed weight from which on it can change a conclusion. */
const NOTABLE_SHARE = 0.01;
/** Every JVM has some, from its start-up. */
const MUCH_UNSAMPLED_SHARE = 0.25;
const HARDLY_OWN_SHARE = 0.9;

export const UNSAMPLED = '[unsampled]';

const percent = (part: number, whole: number): string => `${((100 * part) / whole).toFixed(1)}%`;
const count = (value: number): string => value.toLocaleString('en');

/** What an answer rests on, and what its reader should be warned of. */
export function figuresOf(
  scope: Scope,
  { counts, total, trimmed = 0, searched = total }: Measured,
  adviceIfFew = 'Widen the range or the selector.',
): Figures {
  const { samples, failedSamples } = counts;
  const { type, range, unit, setups, losses } = scope;
  const isCounted = profileType(type).source === 'probe' || undefined;
  const warnings = [...scope.warnings, ...(isCounted ? [] : samplingWarnings(type, setups))];
  const averaged = isSnapshot(type) || undefined;
  // A deadlock's samples are all of its threads.
  if (!isCounted && !averaged && type !== 'deadlock' && samples > 0 && samples < FEW_SAMPLES) {
    warnings.push(`Only ${count(samples)} samples, so small shares are noise. ${adviceIfFew}`);
  }
  if (failedSamples > 0 && failedSamples >= samples * NOTABLE_SHARE) {
    warnings.push(`The stack walk failed or was cut short in ${percent(failedSamples, samples)} of the samples.`);
  }
  warnings.push(...lossWarnings(losses, scope.seriesSamples ?? samples));
  if (trimmed > 0 && trimmed >= searched * NOTABLE_SHARE) {
    warnings.push(
      `${percent(trimmed, searched)} of the weight is in branches too light for summaries to keep, under [trimmed]. A shorter range shows them.`,
    );
  }
  return {
    ...range,
    unit,
    averaged,
    isUntimed: scope.isUntimed || undefined,
    samples,
    isCounted,
    failedSamples,
    droppedSamples: droppedIn(losses),
    modes: modesOf(setups),
    warnings,
    total,
    selectionTotal: Math.round(counts.weight),
    trimmed,
  };
}

/** Takes the weights of `[unsampled]` and `[no own code]`. Only `cpu` has unsampled time: such bytes have another cause. */
export function markerWarnings({ unit, total }: Figures, unsampled: number, notOwn: number): string[] {
  const warnings: string[] = [];
  if (unit === 'nanoseconds' && unsampled > 0 && unsampled >= total * MUCH_UNSAMPLED_SHARE) {
    warnings.push(
      `${percent(unsampled, total)} of the CPU is ${UNSAMPLED}, so other shares read low. The cause is start-up, very short threads, safepoint mode or threads with no timer. The Agents page shows the last two.`,
    );
  }
  if (notOwn > 0 && notOwn >= (total - unsampled) * HARDLY_OWN_SHARE) {
    warnings.push(
      'Hardly any stack holds own code. If its packages were taken for a library, name them in ownPackages.',
    );
  }
  return warnings;
}
