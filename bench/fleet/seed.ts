import { chunksOf } from '../../profile/lists.ts';
import { FRAME_KINDS } from '../../profile/model.ts';
import { encodeFrames } from '../../store/codecs/frames.ts';
import type { Sql } from '../../store/database.ts';
import { serviceDay } from '../../store/days.ts';
import { ensurePartitions } from '../../store/partitions.ts';
import { ensureService } from '../../store/services.ts';
import { nameHash } from '../../store/write/function-writer.ts';
import { idsOf } from '../../store/write/new-window.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { FUNCTIONS, framesOf, type SyntheticService } from './model.ts';

/** Durable, with the settings that docs/operations.md advises. */
export function startPostgres(): Promise<Postgres> {
  return Postgres.start({
    fsync: 'on',
    shared_buffers: '4GB',
    max_wal_size: '4GB',
    checkpoint_timeout: '15min',
    jit: 'off',
  });
}

export const ranksUpTo = (count: number): number[] => Array.from({ length: count }, (_, rank) => rank);

/** Stores a service's function names directly, numbered by their index plus one. Returns the service's id. */
export async function seedFunctions(sql: Sql, service: SyntheticService): Promise<number> {
  const { id } = await ensureService(sql, service.name);
  const functions = service.allFunctions();
  await sql`
    insert into functions (service_id, kind, name_hash, name, file, number)
    select ${id}, ${FRAME_KINDS.indexOf('java')}, * from unnest(${functions.map((info) => nameHash(info.name))}::bytea[],
      ${functions.map((info) => info.name)}::text[], ${functions.map((info) => info.file)}::text[]) with ordinality`;
  await sql`update services set function_count = ${FUNCTIONS} where id = ${id}`;
  return id;
}

/** Stores all usual stacks of services directly, in the day of `timeMs`. Sending them would take minutes. */
export async function seedStacks(sql: Sql, services: SyntheticService[], timeMs: number): Promise<void> {
  const ranks = ranksUpTo(services[0].zipf.size);
  const numbers = ranksUpTo(FUNCTIONS).map((index) => index + 1);
  await sql`create unlogged table seed_frames (number int, frames bytea)`;
  for (const chunk of chunksOf(ranks)) {
    const blobs = chunk.map((rank) => encodeFrames(framesOf(rank), numbers));
    await sql`insert into seed_frames select * from unnest(${chunk}::int[], ${blobs}::bytea[])`;
  }
  let inserting: Promise<unknown> = Promise.resolve();
  for (const service of services) {
    const ids = Array.from(idsOf(service.idsOf(ranks)), String);
    await inserting;
    const id = await seedFunctions(sql, service);
    const day = serviceDay(id, timeMs);
    await ensurePartitions(sql, day);
    await sql`insert into service_days (service_id, day, stacks) values (${id}, ${day}, ${ranks.length})`;
    inserting = sql`
      insert into stacks (service_id, day, id, number, frames)
      select ${id}, ${day}, id, number, frames
      from unnest(${ids}::bigint[]) with ordinality ids(id, position) join seed_frames on number = position - 1`.execute();
    // Lets the statement go out, so that Postgres works while the next service's ids are hashed.
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  await inserting;
  await sql`drop table seed_frames`;
}
