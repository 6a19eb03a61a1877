import type { CallTree } from '../../profile/call-tree.ts';
import type { Tag } from '../../profile/tags.ts';
import { MINUTE_MS } from '../../profile/time.ts';
import type { Sql } from '../../store/database.ts';
import { TagSplit } from '../../store/read/entry-tags.ts';
import { partsOf, type SampleReader } from '../../store/read/sample-reader.ts';
import type { Service } from '../../store/services.ts';
import { listWindows, type WindowRow } from '../../store/windows.ts';

export interface Stores {
  sql: Sql;
  samples: SampleReader;
}

/** A span's windows have nearly all come this long after it ends. */
export const SETTLE_MS = 2 * MINUTE_MS;
/** Samples in one tree. Each may bring a new stack, so this bounds the worker's memory. */
const TREE_SAMPLES = 200_000;

/** The windows after a serial, as far as the limits on windows and on the buckets that they touch allow. */
export async function takePending(
  { sql }: Stores,
  service: Service,
  afterSerial: number,
  limits: { windows: number; buckets: number },
  bucketOf: (window: WindowRow) => string,
): Promise<{ windows: WindowRow[]; throughSerial: number }> {
  const throughSerial = Math.min(service.lastSerial, afterSerial + limits.windows);
  const listed = await listWindows(sql, { serviceId: service.id, afterSerial, throughSerial }, limits.windows);
  const windows = listed.toSorted((a, b) => a.serial - b.serial);
  const buckets = new Set<string>();
  const cut = windows.findIndex((window) => buckets.add(bucketOf(window)).size > limits.buckets);
  return cut < 0
    ? { windows, throughSerial }
    : { windows: windows.slice(0, cut), throughSerial: windows[cut].serial - 1 };
}

/** The windows' samples, as one tree after another. */
export async function* treesOf({ samples }: Stores, serviceId: number, windows: WindowRow[]): AsyncGenerator<CallTree> {
  for (const some of partsOf(windows, TREE_SAMPLES)) yield await samples.tree(serviceId, some);
}

/** The same, each with how its weights are shared among these tags, if there are any. */
export async function* splitTreesOf(
  { samples }: Stores,
  serviceId: number,
  windows: WindowRow[],
  tags?: readonly Tag[],
): AsyncGenerator<{ tree: CallTree; split?: TagSplit }> {
  for (const some of partsOf(windows, TREE_SAMPLES)) {
    const split = tags && new TagSplit(tags);
    yield { tree: await samples.tree(serviceId, some, { split }), split };
  }
}
