import { wordsOf } from '../profile-types.ts';
import { multipleFor, scaleOf } from '../units.ts';

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
export interface RateUnit {
  type: string;
  unit: string;
  per: 'second' | 'profile' | 'run';
}

/** A weight for each second or profile: time a second reads as cores or threads. */
export function formatRate(rate: number, { type, unit, per }: RateUnit): string {
  if (unit === 'nanoseconds' && per === 'second')
    return `${threeDigits.format(rate / 1e9)} ${wordsOf(type, unit).rateUnit ?? 'threads'}`;
  const [size, symbol] = multipleFor(rate, scaleOf(unit) ?? [[1, unit === 'count' ? '' : unit]]);
  return `${threeDigits.format(rate / size)}${symbol && ` ${symbol}`}${per === 'second' ? '/s' : ''}`;
}

/** What a rate is given for each of. */
export function eachOf({ per }: Pick<RateUnit, 'per'>): string {
  return per === 'second' ? 'JVM' : per;
}

export function formatRateChange(rate: number, unit: RateUnit): string {
  return `${rate > 0 ? '+' : ''}${formatRate(rate, unit)}`;
}

export function formatPercent(share: number): string {
  const percent = Math.abs(share) < 0.00005 ? 0 : share * 100;
  return `${percent.toFixed(Math.abs(percent) < 9.995 ? 2 : 1)}%`;
}

export function formatChange(share: number): string {
  return `${share >= 0.00005 ? '+' : ''}${formatPercent(share)}`;
}

export function formatInterval({ low, high }: { low?: number; high?: number }): string {
  return low === undefined || high === undefined ? '' : `${formatChange(low)} to ${formatChange(high)}`;
}

interface JitRates {
  rate: number;
  jitRate?: number;
}

/** Both figures, where the total leaves out a notable part. */
export function describeJit(answer: RateUnit & { base: JitRates; query: JitRates }): string | undefined {
  const sides = [answer.base, answer.query];
  if (sides.every(({ rate, jitRate = 0 }) => jitRate <= rate / 100)) return undefined;
  const fromTo = (rates: number[]): string => rates.map((rate) => formatRate(rate, answer)).join(' to ');
  const rest = fromTo(sides.map(({ rate, jitRate = 0 }) => rate - jitRate));
  return `The total leaves out the JIT, which went from ${fromTo(sides.map(({ jitRate = 0 }) => jitRate))}. All else went from ${rest}.`;
}

/** Where in others' code a culprit's change lies. */
export function describeThrough({ through = [] }: { through?: string[] }): string {
  const more = through.length > 2 ? ` and ${through.length - 2} more` : '';
  return through.length > 0 ? `through ${through.slice(0, 2).join(more ? ', ' : ' and ')}${more}` : '';
}

export const TOTAL_ADVICE = 'That may be traffic, or a slowdown of everything: counts of requests tell which.';
