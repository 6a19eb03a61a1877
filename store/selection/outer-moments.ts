import { MINUTE_MS, type TimeRange } from '../../profile/time.ts';
import { visitWindows, type WindowRow } from '../windows.ts';
import { stepFor } from './buckets.ts';
import { withPlans } from './read-plan.ts';
import type { Reader } from './reader.ts';
import { hasWindows, type Scope } from './scope.ts';
import { sumsOf } from './sums.ts';

const STEPS_A_SEARCH = 100;
/** In this many windows' time, each process has reported once, even if its window was late. */
const WINDOWS_A_MOMENT = 1.5;

type End = 'first' | 'last';

function within(range: TimeRange, fromMs: number, toMs: number): TimeRange {
  return { fromMs: Math.max(range.fromMs, Math.floor(fromMs)), toMs: Math.min(range.toMs, Math.ceil(toMs)) };
}

/** The first and the last step of the range that hold a window. */
async function outerSteps(
  reader: Reader,
  { services }: Scope,
  range: TimeRange,
): Promise<Record<End, TimeRange> | undefined> {
  const stepMs = stepFor(range, STEPS_A_SEARCH, MINUTE_MS);
  let firstMs = Number.POSITIVE_INFINITY;
  let lastMs = Number.NEGATIVE_INFINITY;
  for await (const { ofGroups, ofSeries } of sumsOf(
    reader,
    { services, range },
    { stepMs, useTotals: stepMs >= 60 * MINUTE_MS },
  )) {
    for (const { startMs } of [...ofGroups, ...ofSeries]) {
      firstMs = Math.min(firstMs, startMs);
      lastMs = Math.max(lastMs, startMs);
    }
  }
  if (firstMs > lastMs) return undefined;
  return { first: within(range, firstMs, firstMs + stepMs), last: within(range, lastMs, lastMs + stepMs) };
}

function windowsIn(reader: Reader, { services }: Scope, range: TimeRange): Promise<WindowRow[]> {
  return withPlans(reader, services, range, { windowsOnly: true }, async (sql, plans) => {
    const windows: WindowRow[] = [];
    await visitWindows(
      sql,
      plans.flatMap((plan) => plan.windows),
      (window) => reader.checkMemory(200 * windows.push(window)),
    );
    return windows.sort((a, b) => a.startMs - b.startMs);
  });
}

async function momentOf(reader: Reader, scope: Scope, step: TimeRange, end: End): Promise<TimeRange> {
  if (!hasWindows({ ...scope, range: step })) return step;
  if (step.toMs - step.fromMs > MINUTE_MS) {
    const finer = await outerSteps(reader, scope, step);
    return finer ? momentOf(reader, scope, finer[end], end) : step;
  }
  const windows = await windowsIn(reader, scope, step);
  const outermost = windows.at(end === 'first' ? 0 : -1);
  if (!outermost) return step;
  const { startMs, seriesId } = outermost;
  const reachMs = WINDOWS_A_MOMENT * windows.reduce((most, { durationMs }) => Math.max(most, durationMs), 1);
  const moment =
    end === 'first'
      ? within(scope.range, startMs, startMs + reachMs)
      : within(scope.range, startMs - reachMs, startMs + 1);
  const isAlone = (await windowsIn(reader, scope, moment)).every((window) => window.seriesId === seriesId);
  return isAlone ? { fromMs: startMs, toMs: startMs + 1 } : moment;
}

/**
 * For a selection of snapshots, the shortest stretches at its two ends in which all its processes have reported. For one
 * process, each is one snapshot. Where windows have expired, each is a step of the summaries.
 */
export async function outerMoments(reader: Reader, scope: Scope): Promise<Record<End, TimeRange> | undefined> {
  const steps = await outerSteps(reader, scope, scope.range);
  if (!steps) return undefined;
  return {
    first: await momentOf(reader, scope, steps.first, 'first'),
    last: await momentOf(reader, scope, steps.last, 'last'),
  };
}
