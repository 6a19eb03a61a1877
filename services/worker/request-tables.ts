// Summaries and instance totals of the type `requests` hold a table of requests in place of a table of functions.
import { RequestTable } from '../../profile/requests.ts';
import { decodeRequestTable, encodeRequestTable } from '../../store/codecs/request-table.ts';
import { countWindows } from '../../store/requests/request-windows.ts';
import type { WindowRow } from '../../store/windows.ts';
import type { Stores } from './pending.ts';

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
