import { printable } from '../../profile/printable.ts';
import { formatTime, type TimeRange } from '../../profile/time.ts';
import { HOURS, multipleFor, scaleOf } from '../../profile/units.ts';

export function formatWeight(weight: number, unit: string): string {
  const scale = scaleOf(unit, [HOURS]);
  if (!scale || weight < 1) return weight.toLocaleString('en');
  const [size, symbol] = multipleFor(weight, scale);
  return `${(weight / size).toFixed(size > 1 ? 2 : 0)} ${symbol}`;
}

export function formatShare(weight: number, whole: number): string {
  return `${((100 * weight) / (whole || 1)).toFixed(1)}%`;
}

export const formatCount = (count: number): string => count.toLocaleString('en');

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
export const formatRounded = (amount: number): string => threeDigits.format(amount);

export function formatRange({ fromMs, toMs }: TimeRange): string {
  return fromMs > 0 ? `from ${formatTime(fromMs)} to ${formatTime(toMs)}` : 'at an unknown time';
}

export function printWarnings(warnings: string[]): void {
  for (const warning of warnings) console.error(`Note: ${printable(warning)}`);
}
