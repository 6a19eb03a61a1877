const SCALES: Record<string, [size: number, symbol: string][]> = {
  nanoseconds: [
    [3.6e12, 'h'],
    [1e9, 's'],
    [1e6, 'ms'],
    [1e3, 'µs'],
    [1, 'ns'],
  ],
  bytes: [
    [2 ** 40, 'TiB'],
    [2 ** 30, 'GiB'],
    [2 ** 20, 'MiB'],
    [2 ** 10, 'KiB'],
    [1, 'B'],
  ],
};

export function formatWeight(weight: number, unit: string): string {
  const scale = Object.hasOwn(SCALES, unit) ? SCALES[unit].find(([size]) => weight >= size) : undefined;
  return scale ? `${(weight / scale[0]).toFixed(scale[0] > 1 ? 2 : 0)} ${scale[1]}` : weight.toLocaleString('en');
}

export function formatTime(timeMs: number): string {
  return new Date(timeMs).toISOString().replace(/\.\d+Z$/, 'Z');
}

/** Names are untrusted, and a terminal obeys control characters. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, '\ufffd');
}
