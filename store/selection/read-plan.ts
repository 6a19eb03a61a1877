import { groupBy } from '../../profile/lists.ts';
import { ceilTo, DAY_MS, floorTo, HOUR_MS, MINUTE_MS, TEN_MINUTES_MS, type TimeRange } from '../../profile/time.ts';
import { type Queries, StaleError } from '../database.ts';
import { FINE_TOTALS_SPAN_MS, type TotalsFilter, totalledPart } from '../instance-totals.ts';
import { readSnapshot, type Service } from '../services.ts';
import type { Stretch, SummaryFilter } from '../summaries.ts';
import type { Owners, WindowFilter } from '../windows.ts';
import type { Reader } from './reader.ts';
import { expiredBeforeMs, livesIn, type SelectedService } from './scope.ts';

export type PlannedWindows = WindowFilter & { range: TimeRange; owners: Owners };

/** Where one service's part of an answer comes from. Each selected window is in exactly one of these. */
export interface Plan {
  serviceId: number;
  groupIds: number[];
  /** Summaries hold the windows up to this one. */
  summarisedSerial: number;
  stretches: Stretch[];
  windows: PlannedWindows[];
  totals: TotalsFilter[];
}

export interface PlanOptions {
  /** No summary may straddle a multiple of this. */
  stepMs?: number;
  windowsOnly?: boolean;
  /** Use instance totals for single series. Their function tables are not exact. */
  useTotals?: boolean;
}

interface Cover {
  stretches: Stretch[];
  /** What no summary fits into. */
  edges: TimeRange[];
}

/** Covers a range with the fewest summaries. `levels`, longest span first, say where summaries of each span exist. */
export function cover(range: TimeRange, levels: Stretch[]): Cover {
  if (range.fromMs >= range.toMs) return { stretches: [], edges: [] };
  if (levels.length === 0) return { stretches: [], edges: [range] };
  const [{ spanMs, ...level }, ...finer] = levels;
  const fromMs = ceilTo(Math.max(range.fromMs, level.fromMs), spanMs);
  const toMs = floorTo(Math.min(range.toMs, level.toMs), spanMs);
  if (fromMs >= toMs) return cover(range, finer);
  const before = cover({ fromMs: range.fromMs, toMs: fromMs }, finer);
  const after = cover({ fromMs: toMs, toMs: range.toMs }, finer);
  return {
    stretches: [...before.stretches, { spanMs, fromMs, toMs }, ...after.stretches],
    edges: [...before.edges, ...after.edges],
  };
}

/** The windows beside data that holds all up to `doneSerial`: those at its edges, and those that are pending. */
function windowsBeside(
  service: Service,
  owners: Owners,
  range: TimeRange,
  edges: TimeRange[],
  doneSerial: number,
): PlannedWindows[] {
  const base = { serviceId: service.id, owners };
  const atEdges = edges.map((edge) => ({ ...base, range: edge, throughSerial: doneSerial }));
  const pending = { ...base, range, afterSerial: doneSerial, throughSerial: service.lastSerial };
  return doneSerial < service.lastSerial ? [...atEdges, pending] : atEdges;
}

function planOf(selected: SelectedService, service: Service, range: TimeRange, options: PlanOptions): Plan {
  const { stepMs = DAY_MS, useTotals = false } = options;
  const windowsOnly = options.windowsOnly || selected.tags?.needsIds;
  const groups = selected.wholeGroups.filter((group) => livesIn(group, range));
  const groupIds = groups.map(({ id }) => id);
  const seriesIds = selected.series.filter((series) => livesIn(series, range)).map(({ id }) => id);
  const plan: Plan = {
    serviceId: service.id,
    groupIds,
    summarisedSerial: service.summarisedSerial,
    stretches: [],
    windows: [],
    totals: [],
  };
  const allWindows = (owners: Owners): PlannedWindows => ({
    serviceId: service.id,
    owners,
    range,
    throughSerial: service.lastSerial,
    among: selected.tags?.found,
  });

  if (groupIds.length > 0 && windowsOnly) plan.windows.push(allWindows({ groupIds }));
  else if (groupIds.length > 0) {
    const levels = [
      { spanMs: DAY_MS, fromMs: 0, toMs: service.daysUntilMs },
      { spanMs: HOUR_MS, fromMs: 0, toMs: service.hoursUntilMs },
      { spanMs: TEN_MINUTES_MS, fromMs: service.tensFromMs, toMs: service.tensUntilMs },
      { spanMs: MINUTE_MS, fromMs: 0, toMs: range.toMs },
    ];
    const kept = { fromMs: Math.max(range.fromMs, expiredBeforeMs(service, groups, 'daysFromMs')), toMs: range.toMs };
    const { stretches, edges } = cover(
      kept,
      levels.filter(({ spanMs }) => stepMs % spanMs === 0),
    );
    plan.stretches = stretches;
    plan.windows.push(...windowsBeside(service, { groupIds }, range, edges, service.summarisedSerial));
  }

  if (seriesIds.length > 0 && !useTotals) plan.windows.push(allWindows({ seriesIds }));
  else if (seriesIds.length > 0) {
    const { stretches, edges } = cover(range, [{ spanMs: FINE_TOTALS_SPAN_MS, ...totalledPart(service, range) }]);
    plan.totals = stretches.map((stretch) => ({ serviceId: service.id, range: stretch, seriesIds }));
    plan.windows.push(...windowsBeside(service, { seriesIds }, range, edges, service.totalledSerial));
  }
  return plan;
}

/** Plans a part for each service, and runs `read` in the snapshot that the plans were made for. */
export function withPlans<Result>(
  reader: Reader,
  services: SelectedService[],
  range: TimeRange,
  options: PlanOptions,
  read: (sql: Queries, plans: Plan[]) => Promise<Result>,
): Promise<Result> {
  const ids = services.map(({ service }) => service.id);
  return readSnapshot(reader.sql, ids, (sql, current) =>
    read(
      sql,
      services.map((selected, index) => planOf(selected, plannable(selected, current[index], range), range, options)),
    ),
  );
}

/** The service as it is now, unless it has changed too much since it was selected. */
function plannable(selected: SelectedService, service: Service, range: TimeRange): Service {
  const horizons = ['windowsFromMs', 'hoursFromMs', 'daysFromMs', 'totalsHourlyUntilMs'] as const;
  // In a large fleet, some horizon is often moving. One that stays before the selected data changes nothing.
  const dataFromMs = Math.max(range.fromMs, service.firstMs ?? 0);
  if (horizons.some((horizon) => service[horizon] > Math.max(dataFromMs, selected.service[horizon]))) {
    throw new StaleError('Retention moved on while the query was planned.');
  }
  if (!selected.scaleOf) return service;
  // Averages are for the snapshots that there were when the service was selected.
  const { lastSerial } = selected.service;
  if (Math.max(service.summarisedSerial, service.totalledSerial) > lastSerial)
    throw new StaleError('Newer snapshots were summarised while the query was planned.');
  return { ...service, lastSerial };
}

/** The worker keeps services in step, so the plans of a whole fleet need only a few filters. */
export function summaryFilters(plans: Plan[]): SummaryFilter[] {
  const withSummaries = plans.filter(({ stretches }) => stretches.length > 0);
  return Array.from(groupBy(withSummaries, ({ stretches }) => JSON.stringify(stretches)).values(), (alike) => ({
    serviceIds: alike.map(({ serviceId }) => serviceId),
    groupIds: alike.flatMap(({ groupIds }) => groupIds),
    stretches: alike[0].stretches,
  }));
}

/** How many of the first items fit in a budget together. The first always does. */
export function fittingCount<Item>(items: Item[], costOf: (item: Item) => number, budget: number): number {
  let cost = 0;
  const count = items.findIndex((item, index) => {
    cost += costOf(item);
    return index > 0 && cost > budget;
  });
  return count < 0 ? items.length : count;
}
