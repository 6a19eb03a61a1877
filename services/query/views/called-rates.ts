import { coveredMs, joined, SECOND_MS, type TimeRange } from '../../../profile/time.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { Selection } from '../../../store/selection/selection.ts';
import { fitsInWindows, readSources } from '../../../store/selection/sources.ts';
import { spanFinder } from './probed-time.ts';

/** A hundred JVMs for the usual quarter of an hour. */
const MAX_READ_WINDOWS = 10_000;

/**
 * Each method's calls a second over the windows that hold a call of it, or nothing if there are too many to read.
 * A window does not say which methods had a probe in, so this is the most that the rate while probed can have been.
 */
export async function ratesWhileCalled(reader: Reader, selection: Selection): Promise<Map<string, number>> {
  if (!(await fitsInWindows(reader, selection, MAX_READ_WINDOWS))) return new Map();
  const { samples } = reader.caches;
  const methods = new Map<string, { calls: number; spans: TimeRange[] }>();
  for (const selected of selection.services) {
    const { id } = selected.service;
    const { windows } = await readSources(reader, selected, selection.range, { windowsOnly: true });
    if (windows.length > MAX_READ_WINDOWS) return new Map();
    const spanOf = spanFinder(windows);
    const numbers = (await samples.tree(id, windows, { checkpoint: reader.checkpoint })).distinctKeys();
    const names = await samples.names(id, numbers);
    for await (const [window, totals] of samples.frameTotals(id, windows, new Set(numbers), reader.checkpoint)) {
      const span = spanOf(window);
      for (const [number, calls] of totals) {
        const { name } = names.get(number);
        const method = methods.get(name) ?? { calls: 0, spans: [] };
        methods.set(name, method);
        method.calls += calls;
        // Windows come roughly in order of time, so joining each to the last keeps the list short.
        method.spans.push(...joined([...method.spans.splice(-1), span]));
      }
    }
  }
  const timed = [...methods].filter(([, { spans }]) => spans.length > 0);
  return new Map(timed.map(([name, { calls, spans }]) => [name, calls / (coveredMs(spans) / SECOND_MS)]));
}
