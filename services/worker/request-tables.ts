// Summaries and instance totals of the type `requests` hold a table of requests in place of a table of functions.
import { REQUESTS_TYPE, RequestTable } from '../../profile/requests.ts';
import { decodeRequestTable, encodeRequestTable } from '../../store/codecs/request-table.ts';
import type { Queries } from '../../store/database.ts';
import { countWindows } from '../../store/requests/request-windows.ts';
import type { WindowRow } from '../../store/windows.ts';
import type { Stores } from './pending.ts';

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

/** One stored table of some others and some windows. Histograms would be most of a single JVM's totals. */
export async function mergedRequests(
  { samples }: Stores,
  serviceId: number,
  parts: { functions: Uint8Array }[],
  windows: WindowRow[],
  { withBuckets = false } = {},
): Promise<Uint8Array> {
  const table = new RequestTable<number>();
  for (const { functions } of parts) decodeRequestTable(functions, table);
  await countWindows(samples, serviceId, windows, () => table, { withBuckets });
  return encodeRequestTable(table);
}
