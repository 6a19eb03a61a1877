import type { Role } from '../../cli/server/serve.ts';
import { floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { connect, type Sql } from '../../store/database.ts';
import { serviceDay } from '../../store/days.ts';
import { listServices, type Service } from '../../store/services.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { waitUntil } from '../../test/support/process.ts';
import { type Server, startServer } from '../../test/support/server.ts';
import { cpuSeconds, peakMegabytes } from '../measures.ts';

/** Durable, and as docs/operations.md advises. */
const POSTGRES_SETTINGS = {
  fsync: 'on',
  shared_buffers: '4GB',
  max_wal_size: '4GB',
  checkpoint_timeout: '15min',
  jit: 'off',
};
const MAX_JOBS_MS = 900_000;

/** The start of an hour that is due for its summary, and that lies within one day of a database's first service. */
export function pastHourMs(): number {
  const hourMs = floorTo(Date.now() - 5 * MINUTE_MS, HOUR_MS) - HOUR_MS;
  return serviceDay(1, hourMs) === serviceDay(1, hourMs + HOUR_MS) ? hourMs : hourMs - HOUR_MS;
}

/** A process starts its threads for queries when it first needs them. These requests find no samples. */
export async function startQueryThreads(server: Server): Promise<void> {
  for (const route of ['labels', 'flamegraph']) await server.get(route, { query: 'wall' });
}

/** A Postgres server with an empty database, and one process for each of some roles. */
export class Deployment<Part extends Role = 'ingest' | 'worker' | 'query'> {
  readonly sql: Sql;

  private constructor(
    readonly postgres: Postgres,
    readonly databaseUrl: string,
    readonly parts: Record<Part, Server>,
  ) {
    this.sql = connect({ url: databaseUrl }, 2);
  }

  static async start<Part extends Role>(
    roles: Part[],
    { args, settings }: { args?: string[]; settings?: Record<string, string> } = {},
  ): Promise<Deployment<Part>> {
    const postgres = await Postgres.start({ ...POSTGRES_SETTINGS, ...settings });
    const databaseUrl = await postgres.createDatabase();
    const parts = await Promise.all(roles.map(async (role) => [role, await startServer({ role, databaseUrl, args })]));
    return new Deployment(postgres, databaseUrl, Object.fromEntries(parts));
  }

  /** Seconds of CPU so far. */
  cpu(): Record<Part | 'postgres' | 'generator', number> {
    const { user, system } = process.cpuUsage();
    const parts = Object.entries<Server>(this.parts).map(([role, part]) => [role, cpuSeconds(part.process.child.pid)]);
    return { ...Object.fromEntries(parts), postgres: cpuSeconds(this.postgres.pid), generator: (user + system) / 1e6 };
  }

  async walBytes(): Promise<number> {
    const [{ bytes }] = await this.sql<{ bytes: number }[]>`select pg_current_wal_lsn() - '0/0' as bytes`;
    return bytes;
  }

  waitForJobs(isDone: (service: Service) => boolean): Promise<void> {
    return waitUntil('the worker', async () => (await listServices(this.sql)).every(isDone), MAX_JOBS_MS);
  }

  /** Runs a worker of its own until all summaries and totals that are due exist. Returns what that process took. */
  async finishJobs(): Promise<{ cpuSeconds: number; megabytes: number }> {
    const args = ['--summary-interval', '1s'];
    const hoursUntilMs = floorTo(Date.now() - 5 * MINUTE_MS, HOUR_MS);
    const worker = await startServer({ role: 'worker', databaseUrl: this.databaseUrl, args });
    const { pid } = worker.process.child;
    const idleSeconds = cpuSeconds(pid);
    await this.waitForJobs(
      (service) =>
        Math.min(service.summarisedSerial, service.totalledSerial) === service.lastSerial &&
        service.hoursUntilMs >= hoursUntilMs,
    );
    const taken = { cpuSeconds: cpuSeconds(pid) - idleSeconds, megabytes: peakMegabytes(pid) };
    await worker.stop();
    return taken;
  }

  async stop(): Promise<void> {
    await Promise.all([this.sql.end(), ...Object.values<Server>(this.parts).map((part) => part.stop('SIGKILL'))]);
    await this.postgres.stop();
  }
}
