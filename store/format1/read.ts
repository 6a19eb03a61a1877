import { BatchStacks, NO_STACK } from '../../profile/batch.ts';
import { ByteReader } from '../../profile/bytes.ts';
import { chunksOf } from '../../profile/lists.ts';
import { PairTable } from '../../profile/pair-table.ts';
import { CLASS_TAG, POOL_TAG, type TagColumn } from '../../profile/tags.ts';
import type { ListedWindow } from '../codecs/directory.ts';
import { checkVersion } from '../codecs/packing.ts';
import { ofService, type Queries } from '../database.ts';
import type { NameIndex } from '../function-names.ts';

/** A step holds the service's lock, and on the embedded database everyone's, for a fraction of a second. */
const WINDOWS_A_STEP = 500;
const ENTRY_BYTES_A_STEP = 60_000;
const [SINGLE, WEIGHED, SHAPES] = [0, 2, 3];

export interface OldWindow extends Omit<ListedWindow, 'bytes'> {
  serial: number;
  day: number;
  period: number;
  /** The day's numbers of its entries' stacks. */
  numbers: number[];
  counts: number[];
  weights: number[];
}

/** A stack of format 1, with its pool's and its class's function numbers, or 0, taken off it. `NO_STACK` if it names a lost function. */
export interface OldStack {
  stack: number;
  pool: number;
  class: number;
}

function readerOf(blob: Uint8Array): ByteReader {
  checkVersion(blob[0], 1);
  return new ByteReader(blob, 1);
}

/** An entry is the gap from the last stack's number times three, plus what follows: nothing, a count, or a weight too. */
function decodeWindow({
  entries,
  ...row
}: Omit<OldWindow, 'numbers' | 'counts' | 'weights'> & { entries: Uint8Array }): OldWindow {
  const window: OldWindow = { ...row, numbers: [], counts: [], weights: [] };
  const reader = readerOf(entries);
  for (let number = 0; reader.hasMore; ) {
    const head = reader.varint();
    const shape = head % SHAPES;
    number += (head - shape) / SHAPES;
    const count = shape === SINGLE ? 1 : reader.varint();
    window.numbers.push(number);
    window.counts.push(count);
    window.weights.push(shape === WEIGHED ? reader.varint() : count * row.period);
  }
  return window;
}

/** The last few windows up to a serial, of the days that are kept, in order of serial. */
export async function readOldWindows(
  sql: Queries,
  serviceId: number,
  throughSerial: number,
  oldestDay: number,
): Promise<OldWindow[]> {
  const rows = await sql<Parameters<typeof decodeWindow>[0][]>`
    select serial, day, series_id as "seriesId", group_id as "groupId", start_ms as "startMs", duration_ms as "durationMs",
      period, samples, failed_samples as "failedSamples", weight, entries
    from (
      select *, sum(length(entries)) over (order by serial desc) - length(entries) as bytes_before from (
        select * from format1_windows
        where ${ofService(sql, serviceId)} and serial <= ${throughSerial} and day >= ${oldestDay}
        order by serial desc limit ${WINDOWS_A_STEP}
      ) newest
    ) counted where bytes_before < ${ENTRY_BYTES_A_STEP} order by serial`;
  return rows.map(decodeWindow);
}

/** The stacks that some windows of one day use, as one tree. Each was stored whole, as a function and a line a frame. */
export async function readOldStacks(
  sql: Queries,
  serviceId: number,
  windows: OldWindow[],
  names: NameIndex,
): Promise<{ tree: BatchStacks; byNumber: Map<number, OldStack> }> {
  const tree = new BatchStacks();
  const frames = new PairTable();
  const nodes = new PairTable();
  const byNumber = new Map<number, OldStack>();
  const wanted = [...new Set(windows.flatMap(({ numbers }) => numbers))].sort((a, b) => a - b);
  for (const chunk of chunksOf(wanted)) {
    const [{ rows }] = await sql<{ rows: Buffer | null }[]>`
      select string_agg(int4send(number) || int4send(length(frames)) || frames, '') as rows from format1_stacks
      where ${ofService(sql, serviceId)} and day = ${windows[0].day} and number = any(${chunk}::int[])`;
    for (let start = 0, end = 0; rows && start < rows.length; start = end) {
      end = start + 8 + rows.readInt32BE(start + 4);
      const found: OldStack = { stack: NO_STACK, pool: 0, class: 0 };
      for (let reader = readerOf(rows.subarray(start + 8, end)), isRoot = true; reader.hasMore; isRoot = false) {
        const functionNumber = reader.varint();
        const line = reader.varint();
        if (functionNumber > names.count) {
          found.stack = NO_STACK;
          break;
        }
        const kind = line === 0 ? names.kindOf(functionNumber) : undefined;
        if (kind === POOL_TAG.kind && isRoot && reader.hasMore) found.pool = functionNumber;
        else if (kind === CLASS_TAG.kind && !reader.hasMore && found.stack !== NO_STACK) found.class = functionNumber;
        else {
          const node = nodes.intern(found.stack, frames.intern(functionNumber, line));
          found.stack = node === tree.size ? tree.add(found.stack, functionNumber, line) : ~node;
        }
      }
      byNumber.set(rows.readInt32BE(start), found);
    }
  }
  return { tree, byNumber };
}

export function tagsOf(stacks: OldStack[]): TagColumn<number>[] {
  return [POOL_TAG, CLASS_TAG].flatMap((tag) => {
    const places = new Map([[0, 0]]);
    for (const stack of stacks) if (!places.has(stack[tag.name])) places.set(stack[tag.name], places.size);
    const values = [...places.keys()].slice(1);
    return values.length === 0 ? [] : { tag, values, places: stacks.map((stack) => places.get(stack[tag.name]) ?? 0) };
  });
}
