import { chunksOf } from '../../profile/lists.ts';
import { OVER_QUOTA } from '../../profile/model.ts';
import { stackIds } from '../../profile/stack-id.ts';
import { encodeFrames } from '../codecs/frames.ts';
import { opaqueId, type Queries, StaleError } from '../database.ts';
import type { Commit, DayUsage } from './commit.ts';
import { numberFunctions } from './function-writer.ts';
import type { KnownFunctions } from './known-functions.ts';
import { idsOf, type SuppliedStack } from './new-window.ts';

/** A row's header, keys and index entries, for the estimate of a service's size. */
const ROW_OVERHEAD_BYTES = 130;

const OVER_QUOTA_STACK: SuppliedStack = { functions: [OVER_QUOTA], frames: [0, 0] };
const [OVER_QUOTA_ID] = idsOf(stackIds({ functions: [OVER_QUOTA], stacks: [OVER_QUOTA_STACK.frames] }));

/** Where an unnumbered stack's frames come from: its sender, another day's row, or nowhere if the quota is spent. */
export type StackSource = SuppliedStack | { day: number } | 'over-quota';

/** The numbers that a day has for these ids. */
export async function findStacks(
  sql: Queries,
  serviceId: number,
  day: number,
  ids: bigint[],
  { exactOnly } = { exactOnly: false },
): Promise<Map<bigint, number>> {
  const numbers = new Map<bigint, number>();
  for (const chunk of chunksOf(ids)) {
    const rows = await sql<{ position: number; number: number }[]>`
      select position, number from unnest(${chunk.map(String)}::bigint[]) with ordinality wanted(id, position),
      lateral (
        select number from stacks s
        where service_id = ${opaqueId(sql, serviceId)} and s.id = wanted.id and day = ${day}
          ${exactOnly ? sql`and is_exact` : sql``} limit 1
      ) s`;
    for (const { position, number } of rows) numbers.set(chunk[position - 1], number);
  }
  return numbers;
}

interface Row<Source> {
  id: bigint;
  number: number;
  source: Source;
}

async function insertStacks(
  commit: Commit,
  known: KnownFunctions,
  usage: DayUsage,
  rows: Row<SuppliedStack>[],
): Promise<boolean> {
  const tables = new Set(rows.map(({ source }) => source.functions));
  const { byTable, standIns } = await numberFunctions(commit, known, tables, usage);
  const isExact = ({ functions, frames }: SuppliedStack): boolean =>
    standIns.size === 0 ||
    Array.from(frames).every((index, i) => i % 2 === 1 || !standIns.has(byTable.get(functions)?.[index] ?? 0));
  for (const chunk of chunksOf(rows, 2000)) {
    const blobs = chunk.map(({ source }) => encodeFrames(source.frames, byTable.get(source.functions) ?? []));
    for (const blob of blobs) usage.bytes += blob.length + ROW_OVERHEAD_BYTES;
    await commit.sql`
      insert into stacks (service_id, day, id, number, is_exact, frames)
      select ${commit.service.id}, ${usage.day}, * from unnest(${chunk.map(({ id }) => String(id))}::bigint[],
        ${chunk.map(({ number }) => number)}::int[], ${chunk.map(({ source }) => isExact(source))}::bool[],
        ${blobs}::bytea[])`;
  }
  return standIns.size > 0;
}

async function copyStacks({ sql, service }: Commit, usage: DayUsage, rows: Row<{ day: number }>[]): Promise<void> {
  for (const chunk of chunksOf(rows)) {
    const [{ count, bytes }] = await sql<{ count: number; bytes: number }[]>`
      with copied as (
        insert into stacks (service_id, day, id, number, frames)
        select ${service.id}, ${usage.day}, id, number, frames
        from unnest(${chunk.map(({ id }) => String(id))}::bigint[], ${chunk.map(({ number }) => number)}::int[],
          ${chunk.map(({ source }) => source.day)}::int[]) wanted(id, number, day),
        lateral (
          select frames from stacks s
          where service_id = ${opaqueId(sql, service.id)} and s.id = wanted.id and s.day = wanted.day limit 1
        ) s
        returning length(frames)
      )
      select count(*), coalesce(sum(length), 0) as bytes from copied`;
    if (count !== chunk.length) throw new StaleError('The day to copy stacks from was dropped.');
    usage.bytes += bytes + count * ROW_OVERHEAD_BYTES;
  }
}

export interface StackNumbers {
  numbers: Map<bigint, number>;
  /** The number of the `[over quota]` stack, which stands for every id that is not in `numbers`. */
  overQuotaNumber: number;
  hasRefusedFunctions: boolean;
}

/** Numbers stacks within a day, storing those that no other writer has stored meanwhile. */
export async function numberStacks(
  commit: Commit,
  known: KnownFunctions,
  usage: DayUsage,
  sources: Map<bigint, StackSource>,
): Promise<StackNumbers> {
  const numbers = await findStacks(commit.sql, commit.service.id, usage.day, [...sources.keys(), OVER_QUOTA_ID]);
  const inserts: Row<SuppliedStack>[] = [];
  const copies: Row<{ day: number }>[] = [];
  const add = (id: bigint, source: Exclude<StackSource, 'over-quota'>): void => {
    const number = usage.stacks++;
    numbers.set(id, number);
    if ('day' in source) copies.push({ id, number, source });
    else inserts.push({ id, number, source });
  };
  for (const [id, source] of sources) {
    if (numbers.has(id)) continue;
    if (source !== 'over-quota' && usage.stacks < commit.quotas.stacks) add(id, source);
    else if (!numbers.has(OVER_QUOTA_ID)) add(OVER_QUOTA_ID, OVER_QUOTA_STACK);
  }
  const hasRefusedFunctions = inserts.length > 0 && (await insertStacks(commit, known, usage, inserts));
  await copyStacks(commit, usage, copies);
  return { numbers, overQuotaNumber: numbers.get(OVER_QUOTA_ID) ?? -1, hasRefusedFunctions };
}
