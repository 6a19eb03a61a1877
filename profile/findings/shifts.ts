// Tells a lasting rise in a series of minutes from noise, a spike, a warm-up and more traffic.

/** A check looks at a base, then a gap in which the rise may have begun, and then the latest minutes. */
export const BASE_MINUTES = 60;
export const GAP_MINUTES = 10;
export const LATEST_MINUTES = 12;
export const CHECKED_MINUTES = BASE_MINUTES + GAP_MINUTES + LATEST_MINUTES;

const LEAST_BASE_MINUTES = 20;
/** Past this growth of load, queues may be as long as they like. Below it, they may grow by this power of it. */
const MOST_LOAD_GROWTH = 1.15;
const QUEUEING_POWER = 8;

/** The minutes that may be compared, as places in a series of `CHECKED_MINUTES`. */
export interface Minutes {
  base: number[];
  latest: number[];
}

export interface Threshold {
  /** Both are above the base's high. */
  ratio: number;
  rise: number;
  /** How it follows traffic: in proportion, or far more steeply, as waits and memory do near a limit. */
  follows: 'linearly' | 'steeply';
  /** It is an amount, such as of memory, and no rate. Those climb for long after a start. */
  isLevel?: boolean;
}

/** A measure in some minutes, and a stand-in for their traffic. */
export interface Level {
  value: number;
  load: number;
}

export interface Step {
  before: Level;
  after: Level;
  firstMinute: number;
}

function quantile(series: number[], minutes: number[], share: number): number {
  const sorted = minutes.map((minute) => series[minute]).sort((a, b) => a - b);
  return sorted[Math.round(share * (sorted.length - 1))];
}

export const medianIn = (series: number[], minutes: number[]): number => quantile(series, minutes, 0.5);
const highIn = (series: number[], minutes: number[]): number => quantile(series, minutes, 0.9);
/** Of the latest minutes, all but one are above this. */
const lowIn = (series: number[], minutes: number[]): number => quantile(series, minutes, 0.1);

/**
 * Takes the share of JVMs that are warming up in each minute, or NaN where there are no profiles. Leaves out the minutes
 * with more of them than usual. Returns undefined if too few are left.
 */
export function comparableMinutes(youngShares: number[]): Minutes | undefined {
  const known = [...youngShares.keys()].filter((minute) => !Number.isNaN(youngShares[minute]));
  const earlier = known.filter((minute) => minute < BASE_MINUTES);
  const most = Math.min(0.5, medianIn(youngShares, earlier) + 0.05);
  const isWarm = (minute: number): boolean => youngShares[minute] <= most;
  const base = earlier.filter(isWarm);
  const latest = known.filter((minute) => minute >= BASE_MINUTES + GAP_MINUTES && isWarm(minute));
  return base.length >= LEAST_BASE_MINUTES && latest.length === LATEST_MINUTES ? { base, latest } : undefined;
}

/** Whether most of the latest minutes are a tenth off the base, either way. It only says where a closer look may pay. */
export function hasMoved(values: number[], { base, latest }: Minutes): boolean {
  const usual = medianIn(values, base);
  return quantile(values, latest, 0.25) > 1.1 * usual || quantile(values, latest, 0.75) < usual / 1.1;
}

/**
 * Finds a rise that lasts through the latest minutes. It must show as it is, or steady work would rise as traffic
 * falls. It must show for each unit of load too, or all work would rise with traffic.
 */
export function findStep(values: number[], loads: number[], minutes: Minutes, threshold: Threshold): Step | undefined {
  const { base, latest } = minutes;
  if (threshold.isLevel && base.length < 2 * LEAST_BASE_MINUTES) return undefined;
  const growth = Math.max(1, medianIn(loads, latest) / highIn(loads, base));
  const isSteep = threshold.follows === 'steeply';
  if (isSteep && growth > MOST_LOAD_GROWTH) return undefined;
  const [high, low] = [highIn(values, base), lowIn(values, latest)];
  if (low < high * threshold.ratio * (isSteep ? growth ** QUEUEING_POWER : 1) || low < high + threshold.rise)
    return undefined;
  const perLoad = values.map((value, minute) => value / loads[minute]);
  if (!threshold.isLevel && !(lowIn(perLoad, latest) >= highIn(perLoad, base) * threshold.ratio)) return undefined;

  const [before, after] = [base, latest].map((some) => ({
    value: medianIn(values, some),
    load: medianIn(loads, some),
  }));
  let firstMinute = latest[0];
  while (firstMinute > 0 && values[firstMinute - 1] > (high + low) / 2) firstMinute--;
  return { before, after, firstMinute };
}

/** Whether two thirds of a step are gone. The step may follow traffic or not, so the lesser of the two is assumed. */
export function hasRecovered({ before, after }: Omit<Step, 'firstMinute'>, now: Level, isLevel: boolean): boolean {
  const growth = (from: Level, to: Level): number => (isLevel ? 1 : to.load / from.load);
  const usualAt = (level: Level): number => before.value * Math.max(1, growth(before, level));
  const left = (after.value - usualAt(after)) * Math.min(1, growth(after, now));
  // With less traffic, the rise could hide below what was usual with more.
  const usual = Math.min(usualAt(now), before.value * growth(before, now) + left / 2);
  return now.value < usual + left / 3;
}
