import { coveredMs, joined, SECOND_MS, type TimeRange, WINDOW_MS } from '../../../profile/time.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { SelectedService } from '../../../store/selection/scope.ts';
import type { Selection } from '../../../store/selection/selection.ts';
import { fitsInWindows, readSources } from '../../../store/selection/sources.ts';
import { chooseStep } from '../../../store/selection/steps.ts';
import { readSums } from '../../../store/selection/sums.ts';
import type { WindowRow } from '../../../store/windows.ts';

/** From the first moment to the last, and how much of that time is covered. */
export interface ProbedTime extends TimeRange {
  durationMs: number;
}

const MAX_LISTED_WINDOWS = 50_000;
/** A hundred JVMs for the usual quarter of an hour. */
const MAX_READ_WINDOWS = 10_000;
const COARSE_POINTS = 1000;
const GAPS_COUNT =
  'Calls a second may read low, since any gaps between probes count as time here. A shorter or more recent range is exact.';

export function timeCovered(spans: TimeRange[]): ProbedTime | undefined {
  const parts = joined(spans);
  if (parts.length === 0) return undefined;
  return { fromMs: parts[0].fromMs, toMs: parts[parts.length - 1].toMs, durationMs: coveredMs(parts) };
}

/** Gives each of these windows its time. An imported file that does not say how long it covers is kept as 1 ms. */
function spanFinder(windows: WindowRow[]): (window: WindowRow) => TimeRange {
  // So is the agent's window that only holds the ends of calls whose probe is out, and that one covers no time.
  const timedSeries = new Set(windows.filter(({ durationMs }) => durationMs > 1).map(({ seriesId }) => seriesId));
  return ({ seriesId, startMs, durationMs, samples }) => {
    const unknownMs = timedSeries.has(seriesId) || samples === 0 ? 0 : WINDOW_MS;
    return { fromMs: startMs, toMs: startMs + (durationMs > 1 ? durationMs : unknownMs) };
  };
}

async function windowSpans(reader: Reader, { range }: Selection, selected: SelectedService): Promise<TimeRange[]> {
  const { windows } = await readSources(reader, selected, range, { windowsOnly: true });
  return joined(windows.map(spanFinder(windows)));
}

/** One span: summaries do not tell a gap from a long window. */
async function coarseSpans(reader: Reader, selection: Selection, selected: SelectedService): Promise<TimeRange[]> {
  const { range } = selection;
  const { stepMs, useTotals } = await chooseStep(reader, selection, COARSE_POINTS, false);
  const { ofGroups, ofSeries } = await readSums(reader, selected, range, { stepMs, useTotals });
  let [fromMs, toMs] = [range.toMs, range.fromMs];
  for (const [sums, owners] of [
    [ofGroups, selected.wholeGroups],
    [ofSeries, selected.series],
  ] as const) {
    const lifetimes = new Map(owners.map(({ id, firstMs, lastMs }) => [id, { firstMs, lastMs }]));
    for (const { ownerId, startMs } of sums) {
      const { firstMs = 0, lastMs = range.toMs } = lifetimes.get(ownerId) ?? {};
      fromMs = Math.min(fromMs, Math.max(startMs, firstMs, range.fromMs));
      toMs = Math.max(toMs, Math.min(startMs + stepMs, lastMs));
    }
  }
  return joined([{ fromMs, toMs }]);
}

/** When each service had a probe in. Probes are in for minutes, so a rate over the whole range would read far too low. */
export async function probedSpans(
  reader: Reader,
  selection: Selection,
): Promise<{ spans: Map<string, TimeRange[]>; warnings: string[] }> {
  const isExact = await fitsInWindows(reader, selection, MAX_LISTED_WINDOWS);
  const spansOf = isExact ? windowSpans : coarseSpans;
  const spans = new Map<string, TimeRange[]>();
  for (const selected of selection.services)
    spans.set(selected.service.name, await spansOf(reader, selection, selected));
  return { spans, warnings: isExact ? [] : [GAPS_COUNT] };
}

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
