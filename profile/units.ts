/** Multiples of a weight's unit, largest first. */
export type Scale = readonly (readonly [size: number, symbol: string])[];

const UP_TO_SECONDS: Scale = [
  [1e9, 's'],
  [1e6, 'ms'],
  [1e3, 'µs'],
  [1, 'ns'],
];
const BYTES: Scale = ['PiB', 'TiB', 'GiB', 'MiB', 'KiB', 'B'].map((symbol, index) => [1024 ** (5 - index), symbol]);

export const HOURS = [3600e9, 'h'] as const;
export const MINUTES = [60e9, 'min'] as const;

/** The scale of time or bytes. Times stop at seconds, unless `longTimes` go before them. */
export function scaleOf(unit: string, longTimes: Scale = []): Scale | undefined {
  if (unit === 'nanoseconds') return [...longTimes, ...UP_TO_SECONDS];
  return unit === 'bytes' ? BYTES : undefined;
}

/** The largest multiple that `amount` reaches, else the smallest. */
export function multipleFor(amount: number, scale: Scale): Scale[number] {
  return scale.find(([size]) => Math.abs(amount) >= size) ?? scale[scale.length - 1];
}
