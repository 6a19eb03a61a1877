import { connect, type Sql } from '../../store/database.ts';
import { listServices } from '../../store/services.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { waitUntil } from '../../test/support/process.ts';
import { type Server, startServer } from '../../test/support/server.ts';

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

export interface Deployment {
  sql: Sql;
  parts: Record<'ingest' | 'worker' | 'query', Server>;
  stop(): Promise<void>;
}

/** One process of each service, on a new database. */
export async function deploy(postgres: Postgres): Promise<Deployment> {
  const databaseUrl = await postgres.createDatabase();
  const [ingest, worker, query] = await Promise.all(
    (['ingest', 'worker', 'query'] as const).map((role) => startServer({ role, databaseUrl })),
  );
  const sql = connect({ url: databaseUrl }, 2);
  const stop = async (): Promise<void> =>
    void (await Promise.all([sql.end(), ...[ingest, worker, query].map((part) => part.stop('SIGKILL'))]));
  return { sql, parts: { ingest, worker, query }, stop };
}

/** Waits until the worker has taken in every window. */
export function summarised(sql: Sql): Promise<void> {
  const isDone = async (): Promise<boolean> =>
    (await listServices(sql)).every(({ summarisedSerial, lastSerial }) => summarisedSerial === lastSerial);
  return waitUntil('the windows to be summarised', isDone, 600_000);
}
