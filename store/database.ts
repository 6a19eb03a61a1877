import postgres from 'postgres';
import { postgresUrl } from '../profile/control/settings.ts';
import { messageOf, UserError } from '../profile/errors.ts';

/** A pool, from which transactions can begin. */
export type Sql = postgres.Sql;
/** A pool or an open transaction. */
export type Queries = postgres.ISql;
export type Fragment = postgres.Fragment;

/** How to reach the database. Plain data, so that each worker thread can open connections of its own. */
export type DatabaseAddress = { url: string } | { embeddedSocket: string };

/** After a failover, a connection can stay silent for as long as TCP keeps trying, and hold up a service's windows. */
const INGEST_QUERY_TIMEOUT_SECONDS = 60;
const INT8 = 20;
const NUMERIC = 1700;
/** How long a transaction may wait for its next statement. Readers merge trees in between, and block no writer. */
const IDLE_WRITER_MS = 15_000;
const IDLE_READER_MS = 300_000;
const READ_ONLY = '25006';
const OUTAGE =
  /^(08|25006|25P03|28|3D000|53|57|58|CONNECT|QUERY_TIMEOUT|ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_|E(HOST|NET))/;
const TLS_FAILURE = /^(SSL_|TLS_|ERR_SSL_|ERR_TLS_|UNABLE_TO_)|CERT/;
const CITUS_NODE = /\bnode (?:\S*@)?(\S+:\d+)/;
const URL_CHOOSES_TLS = /[?&]ssl(mode|rootcert|cert|key)?=/;

const OPTIONS = {
  // Named statements fail behind PgBouncer in transaction mode.
  prepare: false,
  // A query that waits for a lock must not hold up others.
  max_pipeline: 1,
  fetch_types: false,
  // The default waits up to 20 s, long after Postgres is back.
  backoff: () => 0.1 + Math.random() / 2,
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
  const url = postgresUrl(address.url);
  const isTlsChosen = URL_CHOOSES_TLS.test(url) || process.env.PGSSLMODE || process.env.PGSSL;
  const pool = openPool(url, {
    ...OPTIONS,
    max: maxConnections,
    idle_timeout: 60,
    connect_timeout: 10,
    query_timeout: isForIngest ? INGEST_QUERY_TIMEOUT_SECONDS : 0,
    // As in libpq. The client's own default is never to encrypt.
    ssl: isTlsChosen ? undefined : 'prefer',
    // This client takes a standby for "read-write".
    target_session_attrs: 'primary',
    connection: { application_name: 'fleetflame' },
  });
  return withGuardedTransactions(pool);
}

/** The client reads the TLS files that the URL names. Its error would show a key that was given in place of a path. */
function openPool(url: string, options: postgres.Options<typeof OPTIONS.types>): Sql {
  try {
    return postgres(url, options);
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new UserError(
      `A TLS file in DATABASE_URL cannot be read (${codeOf(error)}). Give sslrootcert, sslcert and sslkey the paths of PEM files.`,
    );
  }
}

/**
 * Has Postgres end the transactions of a process that froze or lost its network, whose locks would hold up every
 * replica. It is set in each transaction because PgBouncer keeps no session's settings. A writer also ends a session
 * that has become read-only, so that the next one finds the new primary, even through PgBouncer.
 */
function withGuardedTransactions(pool: Sql): Sql {
  type Work = (sql: postgres.TransactionSql) => unknown;
  const begin = pool.begin.bind(pool);
  const guarded = async (...args: [Work] | [string, Work]): Promise<unknown> => {
    const [mode, work] = args.length === 1 ? ['', args[0]] : args;
    const isReader = mode.includes('read only');
    let isDemoted = false;
    try {
      return await begin(mode, async (sql) => {
        // Neither statement takes a snapshot: readers lock their tables before they do.
        const limitMs = isReader ? IDLE_READER_MS : IDLE_WRITER_MS;
        const [, [shown]] = await sql.unsafe<[[], [{ transaction_read_only: string }]]>(
          `set local idle_in_transaction_session_timeout = ${limitMs}; show transaction_read_only`,
        );
        isDemoted = !isReader && shown.transaction_read_only === 'on';
        return isDemoted ? sql`select pg_terminate_backend(pg_backend_pid())` : work(sql);
      });
    } catch (error) {
      throw isDemoted ? Object.assign(new Error('the database is read-only'), { code: READ_ONLY }) : error;
    }
  };
  return Object.assign(pool, { begin: guarded });
}

function adviceOn(error: unknown): string {
  const [code, message] = [codeOf(error), messageOf(error)];
  // The client says no more than this when it has passed over a standby.
  if (code === READ_ONLY || code === 'CONNECTION_DESTROYED')
    return 'DATABASE_URL must lead to the primary, not to a standby.';
  if (/no encryption/.test(message) || TLS_FAILURE.test(code)) return 'Check sslmode and sslrootcert in DATABASE_URL.';
  if (/SSL encryption/.test(message))
    return "Check the server's pg_hba.conf. If it lets this user in only without TLS, add ?sslmode=disable to DATABASE_URL.";
  if (code.startsWith('28')) return 'Check the user and the password in DATABASE_URL.';
  return 'Check DATABASE_URL, and that the server runs.';
}

/** Throws unless the database answers and takes writes. */
export async function checkConnection(sql: Sql): Promise<void> {
  try {
    await sql.begin(() => {});
  } catch (error) {
    throw new UserError(
      `Postgres does not accept a connection: ${messageOf(error) || codeOf(error)}. ${adviceOn(error)}`,
      'unavailable',
    );
  }
}

/** A SQLSTATE, or a code of the client or the system. */
export function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

/** Whether Postgres was away, overloaded, read-only or closed to us, rather than refusing the statement itself. */
export function isOutage(error: unknown): boolean {
  const code = codeOf(error);
  // A Unix socket goes with its server.
  return OUTAGE.test(code) || TLS_FAILURE.test(code) || messageOf(error).startsWith('connect ENOENT');
}

/** The host and port of the worker that Citus could not reach, if that is the error. */
export function absentNode(error: unknown): string | undefined {
  return codeOf(error).startsWith('08') ? CITUS_NODE.exec(messageOf(error))?.[1] : undefined;
}

/** What a client is told of an outage. */
export function outageMessage(error: unknown): string {
  const node = absentNode(error);
  return `The database${node ? ` node ${node}` : ''} does not answer. Try again shortly.`;
}

/** The embedded database sets this in its session while its disk is nearly full. */
export const DISK_FULL_SETTING = 'fleetflame.is_disk_full';

export function diskFull(): UserError {
  return new UserError(
    "The disk of the server's --data folder is nearly full, so it takes no profiles. Free some space, or set --max-storage.",
    'unavailable',
  );
}

/** What was read earlier no longer holds, because of another process. Reading again will mend it. */
export class StaleError extends Error {}

/** A condition on `service_id`. For an empty array, Citus would ask every node. */
export function ofServices(sql: Queries, serviceIds: number[]): Fragment {
  return serviceIds.length === 0 ? sql`false` : sql`service_id = any(${serviceIds}::int[])`;
}

/** A condition that leads Citus to the nodes of these services. Elsewhere it is true, so it adds to one that holds. */
export function routedTo(sql: Queries, serviceIds: number[]): Fragment {
  return sql`(service_id = any(${serviceIds}::int[]) or not is_router())`;
}

/**
 * A condition on `service_id` that the planner cannot look up in its statistics. It takes a service that is newer than
 * them for empty, and then scans all of that service's rows, by the wrong index, for each key.
 */
export function ofService(sql: Queries, serviceId: number): Fragment {
  return sql`service_id = (select ${serviceId}::int) and ${routedTo(sql, [serviceId])}`;
}

/** Everyone queues behind a waiting exclusive lock, so this has the transaction give up soon, on every node. */
export async function waitBrieflyForLocks(sql: Queries): Promise<void> {
  await sql`set local citus.propagate_set_commands = 'local'`;
  await sql`set local lock_timeout = '800ms'`;
}
