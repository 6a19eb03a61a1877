import { isSnapshot, wordsOf } from '../../profile/profile-types.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, type TimeRange } from '../../profile/time.ts';
import { HOURS, MINUTES, multipleFor, type Scale, scaleOf } from '../../profile/units.ts';
import type { Basis } from '../../services/query/api/common.ts';
import { serviceOf } from './query-text.ts';

const COUNT: Scale = ['T', 'G', 'M', 'k', ''].map((name, index) => [1000 ** (4 - index), name]);

const threeDigits = new Intl.NumberFormat('en', { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const upToThreeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

export function formatCount(count: number): string {
  return whole.format(count);
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function countText(shown: number, all: number): string {
  return shown < all ? `the first ${formatCount(shown)} of ${formatCount(all)}` : formatCount(all);
}

/** Three significant digits, down to a thousandth. */
export function formatNumber(value: number): string {
  if (value === 0 || value >= 1000) return whole.format(value);
  if (value < 0.001) return '<0.001';
  return value < 0.1 ? value.toFixed(3) : threeDigits.format(value);
}

function scaled(value: number, scale: Scale, gap: string): string {
  if (value === 0) return '0';
  const [size, symbol] = multipleFor(value, scale);
  return (size === 1 && Number.isInteger(value) ? whole.format(value) : formatNumber(value / size)) + gap + symbol;
}

export function formatWeight(weight: number, unit: string): string {
  const scale = scaleOf(unit, [HOURS, MINUTES]);
  return scale ? scaled(weight, scale, ' ') : scaled(weight, COUNT, '') + (unit === 'count' ? '' : ` ${unit}`);
}

/** Never rounds a part to none or to all. */
export function formatShare(part: number, all: number): string {
  if (part === 0 || all === 0) return '0%';
  if (part === all) return '100%';
  const percent = (part / all) * 100;
  if (percent > 99.9 && percent < 100) return '>99.9%';
  return percent < 0.01 ? '<0.01%' : `${percent.toFixed(percent < 0.995 ? 2 : 1)}%`;
}

/** How a type's weight reads over time: CPU time as cores, bytes as bytes a second. */
export interface Rate {
  title: string;
  /** For a narrow column. */
  shortTitle: string;
  of(weight: number, durationMs: number): number;
  /** With its unit, for a sentence. */
  format(rate: number): string;
  /** For a column under `title`. */
  formatBare(rate: number): string;
  formatTick(rate: number): string;
  /** Whether round ticks are powers of two. */
  isBinary?: boolean;
}

function withoutZeros(text: string): string {
  return text.replace(/\.(\d*?)0+(?!\d)/, (_, digits: string) => digits && `.${digits}`);
}

export function rateOf(type: string, unit: string): Rate {
  if (isSnapshot(type)) {
    // The API has averaged it already.
    const format = (level: number): string => formatWeight(level, unit);
    return {
      title: 'Level',
      shortTitle: 'Level',
      of: (level) => level,
      format,
      formatBare: format,
      formatTick: (level) => withoutZeros(format(level)),
      isBinary: unit === 'bytes',
    };
  }
  const { rate: title, shortRate: shortTitle, rateUnit = 'threads' } = wordsOf(type, unit);
  if (unit === 'nanoseconds') {
    return {
      title,
      shortTitle,
      of: (weight, durationMs) => weight / (durationMs * 1e6),
      format: (rate) => `${formatNumber(rate)} ${rateUnit}`,
      formatBare: formatNumber,
      formatTick: (rate) => upToThreeDigits.format(rate),
    };
  }
  const format = (rate: number): string => `${formatWeight(rate, unit)}/s`;
  const of = (weight: number, durationMs: number): number => weight / (durationMs / SECOND_MS);
  return {
    title,
    shortTitle,
    of,
    format,
    formatBare: format,
    formatTick: (rate) => withoutZeros(format(rate)),
    isBinary: unit === 'bytes',
  };
}

export function durationOf({ fromMs, toMs }: TimeRange): number {
  return toMs - fromMs;
}

/** Keeps a file that is dropped on the page, such as `checkout.jfr`, from adding to the live service of that name. */
export const DROPPED_FILE_PREFIX = 'imported-';

/** A dropped file that does not say how long it took has no rate: the range around it is arbitrary. */
export function hasRate(query: string, { isUntimed }: Pick<Basis, 'isUntimed'>): boolean {
  return !(isUntimed && serviceOf(query)?.startsWith(DROPPED_FILE_PREFIX));
}

/** Local time as `2030-01-31 09:00:00`. */
export function formatDateTime(timeMs: number): string {
  const offsetMs = new Date(timeMs).getTimezoneOffset() * MINUTE_MS;
  return new Date(timeMs - offsetMs).toISOString().slice(0, 19).replace('T', ' ');
}

/** Leaves out a date that is today's, or the same as the start's. */
export function formatRange({ fromMs, toMs }: TimeRange): string {
  const [from, to, now] = [fromMs, toMs, Date.now()].map((timeMs) => formatDateTime(timeMs).split(' '));
  if (from[0] !== to[0]) return `${from.join(' ')} – ${to.join(' ')}`;
  return `${from[0] === now[0] ? from[1] : from.join(' ')} – ${to[1]}`;
}

export function formatAge(timeMs: number, nowMs = Date.now()): string {
  const ageMs = nowMs - timeMs;
  if (ageMs < SECOND_MS) return 'just now';
  if (ageMs < MINUTE_MS) return `${Math.floor(ageMs / SECOND_MS)} s ago`;
  if (ageMs < HOUR_MS) return `${Math.floor(ageMs / MINUTE_MS)} min ago`;
  return ageMs < 2 * DAY_MS ? `${Math.floor(ageMs / HOUR_MS)} h ago` : `${Math.floor(ageMs / DAY_MS)} days ago`;
}
