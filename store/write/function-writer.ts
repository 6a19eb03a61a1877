import { hash } from 'node:crypto';
import { chunksOf } from '../../profile/lists.ts';
import { FRAME_KINDS, type FunctionInfo, OVER_QUOTA } from '../../profile/model.ts';
import { DIGEST_WORDS, functionDigests } from '../../profile/stack-id.ts';
import { opaqueId } from '../database.ts';
import type { Commit, DayUsage } from './commit.ts';
import type { KnownFunctions } from './known-functions.ts';
import type { SuppliedStack } from './new-window.ts';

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

type Table = SuppliedStack['functions'];

export interface FunctionNumbers {
  /** For each table of functions, the number of each of its entries. */
  byTable: Map<Table, Int32Array>;
  /** The number of `[over quota]` if it stands in for a function here, else 0. */
  overQuotaNumber: number;
}

/** Numbers functions by name, adding new ones with the file and kind seen first. Those past the quota get none. */
async function numberByName(commit: Commit, wanted: FunctionInfo[], usage: DayUsage): Promise<Map<string, number>> {
  const byName = new Map<string, FunctionInfo>();
  for (const info of wanted) if (!byName.has(info.name)) byName.set(info.name, info);
  const distinct = [...byName.values()];
  const numbers = new Map<string, number>();
  await findFunctions(commit, distinct, numbers);

  const added = distinct.filter(({ name }) => !numbers.has(name) && name !== OVER_QUOTA.name);
  const refused = added.splice(Math.max(0, commit.quotas.functions - usage.newFunctions));
  usage.newFunctions += added.length;
  if (refused.length > 0 && !numbers.has(OVER_QUOTA.name)) await findFunctions(commit, [OVER_QUOTA], numbers);
  if ((refused.length > 0 || byName.has(OVER_QUOTA.name)) && !numbers.has(OVER_QUOTA.name)) added.push(OVER_QUOTA);
  await insertFunctions(commit, added, numbers);
  return numbers;
}

export async function numberFunctions(
  commit: Commit,
  known: KnownFunctions,
  tables: Set<Table>,
  usage: DayUsage,
): Promise<FunctionNumbers> {
  const serviceId = commit.service.id;
  const byTable = new Map<Table, Int32Array>();
  const unknown: { numbers: Int32Array; index: number; digest: Int32Array; info: FunctionInfo }[] = [];
  for (const table of tables) {
    if ('numbers' in table) {
      byTable.set(table, table.numbers);
      continue;
    }
    const digests = Array.isArray(table) ? functionDigests(table) : table.digests;
    const { numbers } = known.find(serviceId, digests);
    byTable.set(table, numbers);
    for (let index = 0; index < numbers.length; index++) {
      if (numbers[index] >= 0) continue;
      const digest = digests.subarray(index * DIGEST_WORDS);
      unknown.push({ numbers, index, digest, info: table.at(index) as FunctionInfo });
    }
  }
  const byName = await numberByName(
    commit,
    unknown.map(({ info }) => info),
    usage,
  );
  const named = unknown.filter(({ info }) => byName.has(info.name));
  const overQuotaNumber = named.length < unknown.length ? (byName.get(OVER_QUOTA.name) ?? 0) : 0;
  for (const { numbers, index, info } of unknown) numbers[index] = byName.get(info.name) ?? overQuotaNumber;
  commit.afterCommit.push(() => {
    for (const { numbers, index, digest, info } of named) known.add(serviceId, digest, info, numbers[index]);
  });
  return { byTable, overQuotaNumber };
}
