import { connect, type Sql } from '../../store/database.ts';
import type { Postgres } from '../../test/support/postgres.ts';
import { type Server, startServer } from '../../test/support/server.ts';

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
