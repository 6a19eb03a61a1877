import { hash } from 'node:crypto';
import type { LRUCache } from 'lru-cache';
import { chunksOf } from '../../profile/lists.ts';
import { FRAME_KINDS, type FunctionInfo, OVER_QUOTA } from '../../profile/model.ts';
import { opaqueId } from '../database.ts';
import type { Commit, DayUsage } from './commit.ts';

/** Function numbers by service id and name. Neither is ever reused, so entries cannot go stale. */
export type KnownFunctions = LRUCache<string, number>;

export function nameHash(name: string): Buffer {
  return hash('sha256', name, 'buffer').subarray(0, 16);
}

async function findFunctions(commit: Commit, wanted: FunctionInfo[], numbers: Map<string, number>): Promise<void> {
  const { sql, service } = commit;
  for (const chunk of chunksOf(wanted)) {
    const rows = await sql<{ position: number; number: number }[]>`
      select position, number from unnest(${chunk.map(({ name }) => nameHash(name))}::bytea[]) with ordinality wanted(hash, position),
      lateral (select number from functions where service_id = ${opaqueId(sql, service.id)} and name_hash = hash limit 1) f`;
    for (const { position, number } of rows) numbers.set(chunk[position - 1].name, number);
  }
}

async function insertFunctions(commit: Commit, added: FunctionInfo[], numbers: Map<string, number>): Promise<void> {
  const { sql, service } = commit;
  for (const chunk of chunksOf(added)) {
    for (const { name } of chunk) numbers.set(name, ++service.functionCount);
    await sql`
      insert into functions (service_id, number, name_hash, name, file, kind)
      select ${service.id}, * from unnest(${chunk.map(({ name }) => numbers.get(name) ?? 0)}::int[],
        ${chunk.map(({ name }) => nameHash(name))}::bytea[], ${chunk.map(({ name }) => name)}::text[], ${chunk.map(({ file }) => file)}::text[],
        ${chunk.map(({ kind }) => FRAME_KINDS.indexOf(kind))}::smallint[])`;
  }
}

export interface FunctionNumbers {
  /** For each table of functions, the number of each of its entries. */
  byTable: Map<FunctionInfo[], number[]>;
  /** The number of `[over quota]` if it stands in for a function here, else 0. */
  overQuotaNumber: number;
}

/** Numbers functions by name, adding new ones with the file and kind seen first. Past the quota they are `[over quota]`. */
export async function numberFunctions(
  commit: Commit,
  known: KnownFunctions,
  tables: Set<FunctionInfo[]>,
  usage: DayUsage,
): Promise<FunctionNumbers> {
  const keyOf = (name: string): string => `${commit.service.id}/${name}`;
  const numbers = new Map<string, number>();
  const unknown = new Map<string, FunctionInfo>();
  for (const table of tables) {
    for (const info of table) {
      if (numbers.has(info.name) || unknown.has(info.name)) continue;
      const number = known.get(keyOf(info.name));
      if (number === undefined) unknown.set(info.name, info);
      else numbers.set(info.name, number);
    }
  }
  await findFunctions(commit, [...unknown.values()], numbers);

  const added = [...unknown.values()].filter(({ name }) => !numbers.has(name) && name !== OVER_QUOTA.name);
  const refused = added.splice(Math.max(0, commit.quotas.functions - usage.newFunctions));
  usage.newFunctions += added.length;
  if (refused.length > 0 && !numbers.has(OVER_QUOTA.name)) await findFunctions(commit, [OVER_QUOTA], numbers);
  if ((refused.length > 0 || unknown.has(OVER_QUOTA.name)) && !numbers.has(OVER_QUOTA.name)) added.push(OVER_QUOTA);
  await insertFunctions(commit, added, numbers);

  commit.afterCommit.push(() => {
    for (const name of unknown.keys()) if (numbers.has(name)) known.set(keyOf(name), numbers.get(name));
  });
  const overQuota = numbers.get(OVER_QUOTA.name) ?? 0;
  const byTable = new Map([...tables].map((table) => [table, table.map(({ name }) => numbers.get(name) ?? overQuota)]));
  return { byTable, overQuotaNumber: refused.length > 0 ? overQuota : 0 };
}
