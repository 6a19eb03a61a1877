import { messageOf, UserError } from '../../profile/errors.ts';
import { codeOf, type Queries, type Sql } from '../database.ts';
import { distributedTables, hasCitus } from './nodes.ts';

const OLDEST_CITUS = 13;
const COMMIT_FUNCTION = 'commit_windows(integer, jsonb, bytea)';

/** The others are placed beside the first. All tables that are not listed stay on the coordinator. */
export const TABLES_BY_SERVICE = [
  'services',
  'summary_progress',
  'service_days',
  'series_groups',
  'series',
  'name_blocks',
  'receipts',
  'losses',
  'instance_totals',
  'summaries',
  'segment_ids',
  'segments',
  'format1_stacks',
  'format1_windows',
];

/** Delegating commits is the last step, so it tells a finished run from one that was cut short. */
async function isFinished(sql: Queries): Promise<boolean> {
  const found = await sql`
    select from pg_dist_object
    where classid = 'pg_proc'::regclass and objid = ${COMMIT_FUNCTION}::text::regprocedure and force_delegation`;
  return found.length > 0;
}

/** No snapshot would span the tables that are spread and those that are not yet. */
export async function checkNotHalfDistributed(sql: Queries): Promise<void> {
  if ((await distributedTables(sql)).includes('services') && !(await isFinished(sql)))
    throw new UserError('The tables are only partly spread over Citus. Finish with "fleetflame migrate --distribute".');
}

async function checkCluster(sql: Queries): Promise<void> {
  if (!(await hasCitus(sql))) {
    throw new UserError(
      'This database has no Citus. As a superuser, run "create extension citus" in it, on the coordinator and on each worker.',
    );
  }
  const [{ major, isCoordinator, workers }] = await sql<{ major: number; isCoordinator: boolean; workers: number }[]>`
    select (select split_part(extversion, '.', 1)::int from pg_extension where extname = 'citus') as major,
      (select groupid = 0 from pg_dist_local_group) as "isCoordinator",
      (select count(*) from pg_dist_node where groupid <> 0 and isactive and shouldhaveshards) as workers`;
  if (major < OLDEST_CITUS) throw new UserError(`Citus ${major} is too old. Use ${OLDEST_CITUS} or later.`);
  if (!isCoordinator) throw new UserError('DATABASE_URL leads to a worker of Citus. Give that of the coordinator.');
  if (workers === 0)
    throw new UserError(`Citus has no worker in this database. Add each with "select citus_add_node('HOST', 5432)".`);
}

async function checkAlone(sql: Queries): Promise<void> {
  const others = await sql`
    select from pg_stat_activity
    where datname = current_database() and application_name = 'fleetflame' and pid <> pg_backend_pid()`;
  if (others.length === 0) return;
  throw new UserError(
    'Other Fleetflame processes are connected to this database. Stop ingest, query and worker while its tables are spread: daemons keep their windows.',
  );
}

export async function configureDatabase(sql: Queries): Promise<void> {
  const [{ database }] = await sql<{ database: string }[]>`select quote_ident(current_database()) as database`;
  // One connection to each node gives a transaction one snapshot there.
  await sql.unsafe(`alter database ${database} set citus.max_adaptive_executor_pool_size = 1`);
  await sql.unsafe(`alter database ${database} set citus.node_connection_timeout = '5s'`);
}

async function prepare(sql: Queries): Promise<void> {
  await configureDatabase(sql);
  // A shard that moves while it is written needs a way to tell its rows apart, and this table has no key.
  await sql`alter table instance_totals replica identity full`;
  // A dump reads the coordinator before the workers, so it can hold a new service without its name.
  await sql`
    insert into service_names overriding system value select id, name from services where name is not null
    on conflict do nothing`;
  await sql`update services set name = null where id not in (select service_id from service_names)`;
}

async function distributeTable(sql: Queries, table: string, shards: number): Promise<void> {
  if (table === 'services') await sql`select create_distributed_table('services', 'id', shard_count => ${shards}::int)`;
  else await sql`select create_distributed_table(${table}::text::regclass, 'service_id', colocate_with => 'services')`;
  await sql`select truncate_local_data_after_distributing_table(${table}::text::regclass)`;
}

/**
 * Spreads a migrated database over the workers of Citus, a table in each transaction, so it goes on where an earlier
 * run ended. The pool must have one connection. Returns false if there was nothing to do.
 */
export async function distribute(pool: Sql, shards: number, onTable = (_table: string): void => {}): Promise<boolean> {
  await checkCluster(pool);
  if (await isFinished(pool)) return false;
  await checkAlone(pool);
  try {
    const done = await distributedTables(pool);
    if (!done.includes('services')) await prepare(pool);
    for (const table of TABLES_BY_SERVICE.filter((name) => !done.includes(name))) {
      await pool.begin((sql) => distributeTable(sql, table, shards));
      onTable(table);
    }
    await pool.unsafe(`analyze ${TABLES_BY_SERVICE.join(', ')}`);
    await pool`select create_distributed_function('is_router()')`;
    await pool`
      select create_distributed_function(${COMMIT_FUNCTION}::text::regprocedure, 'service', colocate_with => 'services',
        force_delegation => true)`;
    return true;
  } catch (error) {
    if (!codeOf(error)) throw error;
    throw new UserError(
      `The tables are not all spread: ${messageOf(error)}. Nothing is lost. Mend that and run the command again, which goes on from there.`,
    );
  }
}
