const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const SCALES: Record<string, [size: number, symbol: string][]> = {
  nanoseconds: [
    [1e9, ' s'],
    [1e6, ' ms'],
    [1e3, ' µs'],
    [1, ' ns'],
  ],
  bytes: [
    [2 ** 40, ' TiB'],
    [2 ** 30, ' GiB'],
    [2 ** 20, ' MiB'],
    [2 ** 10, ' KiB'],
    [1, ' B'],
  ],
};

export interface RateUnit {
  type: string;
  unit: string;
  per: 'second' | 'profile';
}

/** A weight for each second or profile: time a second reads as cores or threads. */
export function formatRate(rate: number, { type, unit, per }: RateUnit): string {
  if (unit === 'nanoseconds' && per === 'second')
    return `${threeDigits.format(rate / 1e9)} ${type === 'cpu' ? 'cores' : 'threads'}`;
  const scale = Object.hasOwn(SCALES, unit) ? SCALES[unit] : [];
  const [size, symbol] = scale.find(([least]) => Math.abs(rate) >= least) ??
    scale.at(-1) ?? [1, unit === 'count' ? '' : ` ${unit}`];
  return `${threeDigits.format(rate / size)}${symbol}${per === 'second' ? '/s' : ''}`;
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

export const TOTAL_ADVICE = 'That may be traffic, or a slowdown of everything: counts of requests tell which.';
