// Reads windows of the type `requests`, for the worker and for queries.
import { tagValue } from '../../profile/model.ts';
import {
  type KeptRequest,
  parseRequestMarker,
  REQUESTS_TYPE,
  type RequestMarker,
  RequestTable,
} from '../../profile/requests.ts';
import { ENDPOINT_TAG, OTHER_ENDPOINTS, SPAN_TAG, type Tag, TRACE_TAG } from '../../profile/tags.ts';
import { type TimeRange, WINDOW_MS } from '../../profile/time.ts';
import { type Entries, FIRST_OWN_STACK } from '../codecs/entries.ts';
import type { Queries } from '../database.ts';
import type { Checkpoint, SampleReader } from '../read/sample-reader.ts';
import type { WindowRow } from '../windows.ts';

export async function isRequestGroup(sql: Queries, serviceId: number, groupId: number): Promise<boolean> {
  const { count } = await sql`
    select 1 from series_groups where service_id = ${serviceId} and id = ${groupId} and type = ${REQUESTS_TYPE}`;
  return count > 0;
}

/** Those of these series that are of the type. */
export async function requestSeriesIds(sql: Queries, serviceId: number, seriesIds: number[]): Promise<Set<number>> {
  const rows = await sql<{ id: number }[]>`
    select id from series where service_id = ${serviceId} and id = any(${seriesIds}::bigint[])
      and group_id in (select id from series_groups where service_id = ${serviceId} and type = ${REQUESTS_TYPE})`;
  return new Set(rows.map(({ id }) => id));
}

/** Gives each entry's value of a tag: a number or text, or 0 if it has none. */
export function tagReader<Value extends number | string>({ tags }: Entries, wanted: Tag): (entry: number) => Value | 0 {
  const column = tags.find(({ tag }) => tag === wanted);
  if (!column) return () => 0;
  const values = [0, ...column.values] as (Value | 0)[];
  return (entry) => values[column.places[entry]];
}

async function visitMarked(
  samples: SampleReader,
  serviceId: number,
  windows: WindowRow[],
  { withIds, checkpoint }: { withIds?: boolean; checkpoint?: Checkpoint },
  visit: (window: WindowRow, entries: Entries, markerAt: (entry: number) => RequestMarker) => void,
): Promise<void> {
  const markers = new Map<number, RequestMarker>();
  for await (const [dictionary, ofDictionary] of samples.byDictionary(serviceId, windows, checkpoint)) {
    const { functions, frames } = dictionary;
    for await (const some of samples.entries(serviceId, ofDictionary, { withIds })) {
      for (const [window, entries] of some) {
        const numbers = entries.stacks.map(
          (stack) => functions[stack < FIRST_OWN_STACK ? frames[stack] : entries.own.frames[stack - FIRST_OWN_STACK]],
        );
        if (numbers.some((number) => !markers.has(number))) {
          const names = await samples.names(serviceId, numbers);
          for (const number of numbers)
            if (!markers.has(number)) markers.set(number, parseRequestMarker(names.get(number).name));
        }
        visit(window, entries, (entry) => markers.get(numbers[entry]) as RequestMarker);
      }
      await checkpoint?.(0, some.length / 8);
    }
  }
}

/** Adds each window's requests to the table that `tableOf` gives for it. Endpoints are the service's numbers. */
export function countWindows(
  samples: SampleReader,
  serviceId: number,
  windows: WindowRow[],
  tableOf: (window: WindowRow) => RequestTable<number>,
  { withBuckets = false, checkpoint }: { withBuckets?: boolean; checkpoint?: Checkpoint } = {},
): Promise<void> {
  return visitMarked(samples, serviceId, windows, { checkpoint }, (window, entries, markerAt) => {
    const table = tableOf(window);
    const endpointAt = tagReader<number>(entries, ENDPOINT_TAG);
    const { weights } = entries;
    for (let entry = 0; entry < weights.length; entry++) {
      const marker = markerAt(entry);
      if (marker.meaning === 'bucket') {
        const counts = table.of(endpointAt(entry));
        counts.requests += weights[entry];
        if (withBuckets) counts.addToBucket(marker.bucket, weights[entry]);
      } else if (marker.meaning === 'failed') table.of(endpointAt(entry)).errors += weights[entry];
      else if (marker.meaning === 'duration') table.of(endpointAt(entry)).nanos += weights[entry];
    }
  });
}

/** Gives the names of these numbers of a service's endpoints, and calls the lack of one `missing`. */
export async function endpointNamer(
  samples: SampleReader,
  serviceId: number,
  numbers: Iterable<number>,
  missing = OTHER_ENDPOINTS,
): Promise<(number: number) => string> {
  const names = await samples.names(serviceId, numbers);
  const known = new Map([[0, missing]]);
  return (number) => {
    if (!known.has(number)) known.set(number, tagValue(names.get(number)));
    return known.get(number) as string;
  };
}

/** Adds a service's table to one by name. */
export function addNamed(
  target: RequestTable,
  table: RequestTable<number>,
  nameOf: (number: number) => string,
  isWanted: (name: string) => boolean = () => true,
  scale = 1,
): RequestTable {
  for (const [number, counts] of table) {
    const name = nameOf(number);
    if (isWanted(name)) target.of(name).add(counts, scale);
  }
  return target;
}

/** The requests of each list of windows, by name. */
export async function tablesOf(
  samples: SampleReader,
  serviceId: number,
  lists: WindowRow[][],
  options: Parameters<typeof countWindows>[4],
): Promise<RequestTable[]> {
  const tables = lists.map(() => new RequestTable<number>());
  const byWindow = new Map(lists.flatMap((windows, index) => windows.map((window) => [window, tables[index]])));
  await countWindows(
    samples,
    serviceId,
    lists.flat(),
    (window) => byWindow.get(window) as RequestTable<number>,
    options,
  );
  const numbers = tables.flatMap((table) => [...table.keys()]);
  const nameOf = await endpointNamer(samples, serviceId, numbers);
  return tables.map((table) => addNamed(new RequestTable(), table, nameOf));
}

export type StoredRequest = KeptRequest & { window: WindowRow };

/** The starts of the windows that can hold a request's samples. It may have begun in one before its own. */
export function samplesRangeOf({ startMs, window }: StoredRequest): TimeRange {
  const fromMs = startMs >= window.startMs ? window.startMs : startMs - Math.max(window.durationMs, WINDOW_MS);
  // A sample that was taken as the window ended may be in the next.
  return { fromMs, toMs: window.startMs + window.durationMs + WINDOW_MS };
}

/** The requests whose ids these windows still have. */
export async function keptIn(
  samples: SampleReader,
  serviceId: number,
  windows: WindowRow[],
  checkpoint?: Checkpoint,
): Promise<StoredRequest[]> {
  const kept: (Omit<StoredRequest, 'endpoint'> & { endpoint: number })[] = [];
  await visitMarked(samples, serviceId, windows, { withIds: true, checkpoint }, (window, entries, markerAt) => {
    const endpointAt = tagReader<number>(entries, ENDPOINT_TAG);
    const [traceAt, spanAt] = [TRACE_TAG, SPAN_TAG].map((tag) => tagReader<string>(entries, tag));
    const idsAt = (entry: number): string => `${traceAt(entry)} ${spanAt(entry)}`;
    const withIds = [...entries.stacks.keys()].filter((entry) => traceAt(entry) !== 0);
    const ends = withIds.filter((entry) => markerAt(entry).meaning === 'kept end');
    // Requests with the same ids, which only a faulty tracer gives, are merged on their way.
    const meanAt = (entry: number): number => entries.weights[entry] / Math.max(1, entries.counts[entry]);
    const endsMs = new Map(ends.map((entry) => [idsAt(entry), meanAt(entry)]));
    for (const entry of withIds) {
      const marker = markerAt(entry);
      if (marker.meaning !== 'kept') continue;
      const durationNanos = meanAt(entry);
      kept.push({
        window,
        endpoint: endpointAt(entry),
        traceId: traceAt(entry) || '',
        spanId: spanAt(entry) || '',
        startMs: Math.round(window.startMs + (endsMs.get(idsAt(entry)) ?? window.durationMs) - durationNanos / 1e6),
        durationNanos,
        isFailed: marker.isFailed,
        isSlow: marker.isSlow,
      });
    }
  });
  const numbers = kept.map(({ endpoint }) => endpoint);
  const nameOf = await endpointNamer(samples, serviceId, numbers);
  return kept.map((request) => ({ ...request, endpoint: nameOf(request.endpoint) }));
}
