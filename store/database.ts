import postgres from 'postgres';
import { messageOf, UserError } from '../profile/errors.ts';

/** A pool, from which transactions can begin. */
export type Sql = postgres.Sql;
/** A pool or an open transaction. */
export type Queries = postgres.ISql;
export type Fragment = postgres.Fragment;

/** How to reach the database. Plain data, so that each worker thread can open connections of its own. */
export type DatabaseAddress = { url: string; isDirect?: boolean } | { embeddedSocket: string };

/** After a failover, a connection can stay silent for as long as TCP keeps trying, and hold up a service's windows. */
const INGEST_QUERY_TIMEOUT_SECONDS = 60;
const INT8 = 20;
const NUMERIC = 1700;
/** How long a transaction may wait for its next statement. Readers merge trees in between, and block no writer. */
const IDLE_WRITER_MS = 15_000;
const IDLE_READER_MS = 300_000;

const OPTIONS = {
  // Named statements fail behind PgBouncer in transaction mode.
  prepare: false,
  // A query that waits for a lock must not hold up others.
  max_pipeline: 1,
  fetch_types: false,
  onnotice: (): void => {},
  types: { double: { to: INT8, from: [INT8, NUMERIC], parse: Number, serialize: String } },
};

/** Opens a pool lazily. `bigint` and `numeric` columns come back as numbers. */
export function connect(
  address: DatabaseAddress,
  maxConnections: number,
  { isForIngest } = { isForIngest: false },
): Sql {
  if ('embeddedSocket' in address) {
    const identity = { username: 'postgres', database: 'postgres', ssl: false };
    return postgres({ ...OPTIONS, ...identity, path: address.embeddedSocket, max: 1, connect_timeout: 600 });
  }
  if (!/^postgres(ql)?:\/\//.test(address.url)) {
    throw new UserError('DATABASE_URL is not a Postgres URL. Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE.');
  }
  // Names halve the round trips of ingest's many small statements. Plans are not kept: a day's partition starts empty.
  const isPrepared = isForIngest && address.isDirect === true;
  const pool = postgres(address.url, {
    ...OPTIONS,
    max: maxConnections,
    idle_timeout: 60,
    connect_timeout: 10,
    query_timeout: isForIngest ? INGEST_QUERY_TIMEOUT_SECONDS : 0,
    prepare: isPrepared,
    // The default waits up to 20 s, long after Postgres is back.
    backoff: () => 0.1 + Math.random() / 2,
    connection: { application_name: 'fleetflame', ...(isPrepared && { plan_cache_mode: 'force_custom_plan' }) },
  });
  return withIdleLimits(pool);
}

/**
 * Has Postgres end the transactions of a process that froze or lost its network, whose locks would hold up every
 * replica. It is set in each transaction because PgBouncer keeps no session's settings.
 */
function withIdleLimits(pool: Sql): Sql {
  type Work = (sql: postgres.TransactionSql) => unknown;
  const begin = pool.begin.bind(pool);
  const limited = (...args: [Work] | [string, Work]): Promise<unknown> => {
    const [mode, work] = args.length === 1 ? ['', args[0]] : args;
    const limitMs = mode.includes('read only') ? IDLE_READER_MS : IDLE_WRITER_MS;
    return begin(mode, async (sql) => {
      await sql.unsafe(`set local idle_in_transaction_session_timeout = ${limitMs}`);
      return work(sql);
    });
  };
  return Object.assign(pool, { begin: limited });
}

export async function checkConnection(sql: Sql): Promise<void> {
  try {
    await sql`select 1`;
  } catch (error) {
    throw new UserError(
      `Postgres does not accept a connection: ${messageOf(error) || codeOf(error)}. Check DATABASE_URL, and that the server runs.`,
      'unavailable',
    );
  }
}

/** Whether the pool reaches Postgres itself. A pooler greets its clients with a process id of its own. */
export async function isDirect(sql: Sql): Promise<boolean> {
  const result = await sql<{ pid: number }[]>`select pg_backend_pid() as pid`;
  return result[0].pid === result.state.pid;
}

/** A SQLSTATE, or a code of the client or the system. */
export function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

/** Whether Postgres was away, overloaded or shutting down, rather than refusing the statement itself. */
export function isOutage(error: unknown): boolean {
  return /^(08|25P03|53|57|CONNECT|ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_|EHOST|ENET)/.test(codeOf(error));
}

/** What was read earlier no longer holds, because of another process. Reading again will mend it. */
export class StaleError extends Error {}

/**
 * A service id that the planner cannot look up in its statistics. It takes a service that is newer than them for empty,
 * and then scans all of that service's rows, by the wrong index, for each key.
 */
export function opaqueId(sql: Queries, serviceId: number): Fragment {
  return sql`(select ${serviceId}::int)`;
}
