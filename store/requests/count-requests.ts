// The counted requests of a selection: in all, over time, and by JVM.
import { INSTANCE_LABEL, labelValue } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { REQUESTS_TYPE, RequestTable } from '../../profile/requests.ts';
import { type Matcher, parseQuery } from '../../profile/selector.ts';
import { ENDPOINT_TAG, labelTag } from '../../profile/tags.ts';
import { floorTo, type TimeRange } from '../../profile/time.ts';
import type { Series } from '../catalog.ts';
import { decodeRequestTable } from '../codecs/request-table.ts';
import { FINE_TOTALS_SPAN_MS, readInstanceTotals } from '../instance-totals.ts';
import { findScope, matchingSeries, type ScopeOptions } from '../selection/match.ts';
import { withPlans } from '../selection/read-plan.ts';
import type { Reader } from '../selection/reader.ts';
import type { Scope, SelectedService } from '../selection/scope.ts';
import { sourcesOf } from '../selection/sources.ts';
import { visitWindows, type WindowRow } from '../windows.ts';
import { addNamed, countWindows, endpointNamer } from './request-windows.ts';

/** Keeps the answer for a thousand JVMs within a second. */
const MOST_WINDOWS_BY_JVM = 2000;
/** An endpoint's counts, and its histogram. */
const COUNTS_BYTES = 150;
const HISTOGRAM_BYTES = 8000;

export interface RequestService extends SelectedService {
  isWanted(endpoint: string): boolean;
  /** Set if the scope is of some ids: the only windows that hold one. */
  found?: WindowRow[];
}

export interface RequestScope extends Scope {
  services: RequestService[];
}

/** A selector's matchers, less those on tags that a request does not have as a whole. */
export function requestMatchers(query: string): Matcher[] {
  return parseQuery(query).matchers.filter(({ label }) => (labelTag(label) ?? ENDPOINT_TAG) === ENDPOINT_TAG);
}

export async function selectRequests(
  reader: Reader,
  matchers: Matcher[],
  range: TimeRange,
  options: ScopeOptions = {},
): Promise<RequestScope> {
  const scope = await findScope(reader, { type: REQUESTS_TYPE, matchers }, range, options);
  // A table of requests is by endpoint already, and is always read whole.
  const services = scope.services.map(({ tags, ...selected }): RequestService => {
    const onEndpoint = tags?.matchers.filter(({ tag }) => tag === ENDPOINT_TAG) ?? [];
    const isWanted = (name: string): boolean => onEndpoint.every(({ matchesTag }) => matchesTag(name));
    return { ...selected, isWanted, found: tags?.found };
  });
  return { ...scope, services };
}

/** The JVM of each selected series, by its id. */
export async function instancesOf(
  reader: Reader,
  selected: SelectedService,
  range: TimeRange,
): Promise<Map<number, string>> {
  return instancesIn(await seriesOf(reader, selected, range));
}

async function seriesOf(reader: Reader, { series, wholeGroups }: SelectedService, range: TimeRange): Promise<Series[]> {
  return [...series, ...(await matchingSeries(reader, wholeGroups, range))];
}

function instancesIn(series: Series[]): Map<number, string> {
  return new Map(series.map(({ id, labels }) => [id, labelValue(labels, INSTANCE_LABEL)]));
}

function tableAt<Key, Endpoint>(tables: Map<Key, RequestTable<Endpoint>>, key: Key): RequestTable<Endpoint> {
  const table = tables.get(key) ?? new RequestTable<Endpoint>();
  tables.set(key, table);
  return table;
}

export interface CountedRequests {
  /** Over the whole range, with histograms. */
  all: RequestTable;
  /** By the start of each step that has a request, without histograms. Empty unless `stepMs` was given. */
  steps: Map<number, RequestTable>;
  /** The windows that this stands for. */
  windows: number;
}

/** Exact, from summaries where they can answer. `stepMs` must be one that they allow, as `chooseStep` gives. */
export async function countRequests(reader: Reader, scope: RequestScope, stepMs?: number): Promise<CountedRequests> {
  const { samples } = reader.caches;
  const counted: CountedRequests = { all: new RequestTable(), steps: new Map(), windows: 0 };
  for await (const { selected, summaries, windows } of sourcesOf(reader, scope, { functions: true, stepMs })) {
    const { service, isWanted } = selected as RequestService;
    const stepOf = ({ startMs }: { startMs: number }): number => (stepMs ? floorTo(startMs, stepMs) : 0);
    const summariesByStep = groupBy(summaries, stepOf);
    const windowsByStep = groupBy(windows, stepOf);
    for (const startMs of new Set([...summariesByStep.keys(), ...windowsByStep.keys()])) {
      const table = new RequestTable<number>();
      for (const { functions } of summariesByStep.get(startMs) ?? [])
        if (functions) decodeRequestTable(functions, table);
      const options = { withBuckets: true, checkpoint: reader.checkpoint };
      await countWindows(samples, service.id, windowsByStep.get(startMs) ?? [], () => table, options);
      const nameOf = await endpointNamer(samples, service.id, table.keys());
      addNamed(counted.all, table, nameOf, isWanted);
      for (const counts of table.values()) counts.dropBuckets();
      if (stepMs) addNamed(tableAt(counted.steps, startMs), table, nameOf, isWanted);
      await reader.checkpoint(counted.all.size * (HISTOGRAM_BYTES + counted.steps.size * COUNTS_BYTES));
    }
    for (const row of [...summaries, ...windows]) counted.windows += row.windows;
  }
  return counted;
}

/** One JVM's requests in ten minutes or, after a day, in an hour. It has no histograms. */
export interface JvmRequests {
  service: string;
  instance: string;
  startMs: number;
  table: RequestTable;
}

/**
 * From instance totals, and from windows at the range's edges and since the last totals. Where those windows are many,
 * only some of each JVM's are read, and stand for the rest. Select the scope with `needs: { groups: 'instance-totals' }`.
 */
export async function countRequestsByJvm(
  reader: Reader,
  { services, range }: RequestScope,
): Promise<{ rows: JvmRequests[]; isEstimate: boolean }> {
  const { samples } = reader.caches;
  const rows: JvmRequests[] = [];
  let isEstimate = false;
  for (const selected of services) {
    const { service, isWanted } = selected;
    const series = await seriesOf(reader, selected, range);
    const instances = instancesIn(series);
    const oneByOne = { ...selected, wholeGroups: [], series };
    const windows: WindowRow[] = [];
    const totals = await withPlans(reader, [oneByOne], range, { useTotals: true }, async (sql, [plan]) => {
      await visitWindows(sql, plan.windows, (window) => windows.push(window));
      return (await Promise.all(plan.totals.map((filter) => readInstanceTotals(sql, filter)))).flat();
    });

    const keyOf = (row: { seriesId: number; startMs: number }): string =>
      `${floorTo(row.startMs, FINE_TOTALS_SPAN_MS)} ${instances.get(row.seriesId)}`;
    const parts: { row: { seriesId: number; startMs: number }; table: RequestTable<number>; scale: number }[] = [];
    for (const row of totals) {
      parts.push({ row, table: new RequestTable(), scale: 1 });
      decodeRequestTable(row.functions, parts[parts.length - 1].table);
    }
    const stride = Math.ceil(windows.length / MOST_WINDOWS_BY_JVM);
    isEstimate ||= stride > 1;
    const tableOfWindow = new Map<WindowRow, RequestTable<number>>();
    for (const ofSpan of groupBy(windows, keyOf).values()) {
      const first = ofSpan[0].seriesId % Math.min(stride, ofSpan.length);
      const read = ofSpan.filter((_, index) => index % stride === first);
      const table = new RequestTable<number>();
      for (const window of read) tableOfWindow.set(window, table);
      parts.push({ row: ofSpan[0], table, scale: ofSpan.length / read.length });
    }
    const tableOf = (window: WindowRow) => tableOfWindow.get(window) as RequestTable<number>;
    await countWindows(samples, service.id, [...tableOfWindow.keys()], tableOf, { checkpoint: reader.checkpoint });

    const numbers = parts.flatMap(({ table }) => [...table.keys()]);
    await reader.checkpoint(2 * numbers.length * COUNTS_BYTES);
    const nameOf = await endpointNamer(samples, service.id, numbers);
    for (const ofSpan of groupBy(parts, ({ row }) => keyOf(row)).values()) {
      const table = new RequestTable();
      for (const part of ofSpan) addNamed(table, part.table, nameOf, isWanted, part.scale);
      const { seriesId, startMs } = ofSpan[0].row;
      const instance = instances.get(seriesId) ?? '';
      rows.push({ service: service.name, instance, startMs: floorTo(startMs, FINE_TOTALS_SPAN_MS), table });
    }
  }
  return { rows, isEstimate };
}
