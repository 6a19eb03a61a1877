import { hash } from 'node:crypto';
import { chunksOf } from '../../profile/lists.ts';
import { FRAME_KINDS, type FunctionInfo, OVER_QUOTA, tagValue, threadTag } from '../../profile/model.ts';
import { withoutRequestText } from '../../profile/normalise.ts';
import { DIGEST_WORDS, functionDigests } from '../../profile/stack-id.ts';
import { opaqueId } from '../database.ts';
import type { Commit, DayUsage } from './commit.ts';
import type { KnownFunctions } from './known-functions.ts';
import type { SuppliedStack } from './new-window.ts';

/** What one service may add in a day. Real ones have dozens, so more come from names that vary with the work. */
export const MAX_NEW_POOLS = 256;
const POOLS_OVER_QUOTA = threadTag('over quota');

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
  /** The numbers that stand in here for names that are past a quota. */
  standIns: Set<number>;
}

/** Senders name threads as they please, so the text of requests is cut here, where all of them pass. */
function storedInfo(info: FunctionInfo): FunctionInfo {
  if (info.kind !== 'thread') return info;
  const thread = tagValue(info);
  const kept = withoutRequestText(thread);
  return kept === thread ? info : threadTag(kept);
}

/** A pool's name has `N` for each number. With digits it is one thread's, which its sender was told to keep apart. */
function isPool({ kind, name }: FunctionInfo): boolean {
  return kind === 'thread' && !/\d/.test(name.replace(/\b(?:C[12]|G1)\b/g, ''));
}

function standInFor({ kind }: FunctionInfo): FunctionInfo {
  return kind === 'thread' ? POOLS_OVER_QUOTA : OVER_QUOTA;
}

/** Numbers functions by name, adding new ones with the file and kind seen first. Past a quota, their stand-in is. */
async function numberByName(commit: Commit, wanted: FunctionInfo[], usage: DayUsage): Promise<Map<string, number>> {
  const byName = new Map<string, FunctionInfo>();
  for (const info of wanted) if (!byName.has(info.name)) byName.set(info.name, info);
  const distinct = [...byName.values()];
  const numbers = new Map<string, number>();
  await findFunctions(commit, distinct, numbers);

  const added: FunctionInfo[] = [];
  const standIns = new Set<FunctionInfo>();
  for (const info of distinct.filter(({ name }) => !numbers.has(name))) {
    const fits = usage.newFunctions < commit.quotas.functions && !(isPool(info) && usage.newPools >= MAX_NEW_POOLS);
    if (fits && info.name !== standInFor(info).name) {
      added.push(info);
      usage.newFunctions++;
      usage.newPools += Number(isPool(info));
    } else standIns.add(standInFor(info));
  }
  await findFunctions(commit, [...standIns], numbers);
  const addedNames = new Set(added.map(({ name }) => name));
  const newStandIns = [...standIns].filter(({ name }) => !numbers.has(name) && !addedNames.has(name));
  await insertFunctions(commit, [...added, ...newStandIns], numbers);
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
      unknown.push({ numbers, index, digest, info: storedInfo(table.at(index) as FunctionInfo) });
    }
  }
  const byName = await numberByName(
    commit,
    unknown.map(({ info }) => info),
    usage,
  );
  const named = unknown.filter(({ info }) => byName.has(info.name));
  const standIns = new Set<number>();
  for (const { numbers, index, info } of unknown) {
    numbers[index] = byName.get(info.name) ?? byName.get(standInFor(info).name) ?? 0;
    if (!byName.has(info.name)) standIns.add(numbers[index]);
  }
  commit.afterCommit.push(() => {
    for (const { numbers, index, digest, info } of named) known.add(serviceId, digest, info, numbers[index]);
  });
  return { byTable, standIns };
}
