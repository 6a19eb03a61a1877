import { printable } from '../profile/printable.ts';
import { HOURS, multipleFor, scaleOf } from '../profile/units.ts';

export function formatWeight(weight: number, unit: string): string {
  const scale = scaleOf(unit, [HOURS]);
  if (!scale || weight < 1) return weight.toLocaleString('en');
  const [size, symbol] = multipleFor(weight, scale);
  return `${(weight / size).toFixed(size > 1 ? 2 : 0)} ${symbol}`;
}

export function printWarnings(warnings: string[]): void {
  for (const warning of warnings) console.error(`Note: ${printable(warning)}`);
}
