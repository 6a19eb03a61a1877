import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packagePath } from '../../runtime/package.ts';
import { configureDatabase, distribute } from '../../store/citus/distribute.ts';
import { connect, type Sql } from '../../store/database.ts';
import { migrate } from '../../store/migrate.ts';
import { postgresProgram } from '../support/postgres.ts';
import { temporaryFolder } from '../support/process.ts';

/** Each shard of each partition is a table to make. */
const SHARDS = 4;

const nameOf = (url: string): string => new URL(url).pathname.slice(1);

export async function withSql<Result>(url: string, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  const sql = connect({ url }, 1);
  try {
    return await work(sql);
  } finally {
    await sql.end();
  }
}

/** The Citus cluster at CITUS_URL, with what tests ask of a `Postgres`. It works in databases of its own. */
export class Cluster {
  private readonly names: string[] = [];
  private template?: Promise<string>;

  /** Nodes are a host and a port. */
  private constructor(
    readonly superuserUrl: string,
    readonly coordinator: string,
    readonly workers: string[],
  ) {}

  static async connect(leastWorkers = 2): Promise<Cluster> {
    const url = process.env.CITUS_URL;
    if (!url) throw new Error("Set CITUS_URL to a superuser's URL on the coordinator of a cluster. See docs/citus.md.");
    const nodes = await withSql(
      url,
      (sql) => sql`select nodename || ':' || nodeport as node, groupid from pg_dist_node order by groupid`,
    );
    if (nodes[0]?.groupid !== 0 || nodes.length <= leastWorkers)
      throw new Error(`The database of CITUS_URL must know its coordinator and ${leastWorkers} workers.`);
    const [coordinator, ...workers] = nodes.map(({ node }) => node);
    return new Cluster(url, coordinator, workers);
  }

  get port(): number {
    return Number(new URL(this.superuserUrl).port || 5432);
  }

  /** Runs as the superuser on one node, in the database of a URL. */
  on<Result>(node: string, url: string, work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const host = node === this.coordinator ? new URL(this.superuserUrl).host : node;
    return withSql(Object.assign(new URL(this.superuserUrl), { host, pathname: nameOf(url) }).href, work);
  }

  /** One with Citus and no table. Its owner is no superuser. */
  async createEmptyDatabase(workers = this.workers.slice(0, 2)): Promise<string> {
    const name = `fleetflame_test_${randomBytes(4).toString('hex')}`;
    const url = Object.assign(new URL(this.superuserUrl), { username: name, password: '', pathname: name }).href;
    this.names.push(name);
    await this.onEachNode(`create user ${name}`);
    await this.setUp(url, workers);
    return url;
  }

  async createDistributedDatabase(workers?: string[], shards = SHARDS): Promise<string> {
    const url = await this.createEmptyDatabase(workers);
    await this.migrate(url, shards);
    return url;
  }

  /** The same on two workers, as a copy of one that is made once, which takes a tenth of the time. */
  async createDatabase(): Promise<string> {
    this.template ??= this.createDistributedDatabase().then(async (url) => {
      await Promise.all([this.coordinator, ...this.workers].map((node) => this.takeDown(node, url)));
      return url;
    });
    const template = await this.template;
    const [owner, name] = [nameOf(template), `${nameOf(template)}_${this.names.length}`];
    this.names.unshift(name);
    await this.onEachNode(`create database ${name} template ${owner} owner ${owner} strategy file_copy`);
    const url = Object.assign(new URL(template), { pathname: name }).href;
    await withSql(url, configureDatabase);
    return url;
  }

  async migrate(url: string, shards = SHARDS): Promise<void> {
    await this.endSessions(this.coordinator, url);
    await withSql(url, async (sql) => {
      await migrate(sql, packagePath('migrations'));
      await distribute(sql, shards);
    });
  }

  async addWorker(url: string, node: string): Promise<void> {
    await this.on(this.coordinator, url, (sql) => sql`select citus_add_node(${hostOf(node)}, ${portOf(node)}::int)`);
  }

  /** Has a node end its sessions in a database and refuse new ones. The function that it gives undoes that. */
  async takeDown(node: string, url: string): Promise<() => Promise<void>> {
    const allow = (isAllowed: boolean): Promise<void> =>
      this.locally(node, `alter database ${nameOf(url)} allow_connections ${isAllowed}`);
    await allow(false);
    await this.endSessions(node, url);
    return () => allow(true);
  }

  /** Ends the sessions of each node in turn, in the midst of whatever they do. */
  async restart(): Promise<void> {
    for (const node of [...this.workers, this.coordinator])
      for (const name of this.names) await this.endSessions(node, `postgres:///${name}`);
  }

  /** Dumps a database as docs/citus.md says. The function that it gives restores it in its place, whoever is using it. */
  async dump(url: string): Promise<() => Promise<void>> {
    const [name, file] = [nameOf(url), join(temporaryFolder(), 'fleetflame.dump')];
    const run = promisify(execFile);
    await run(postgresProgram('pg_dump'), ['--format=custom', '--extension=plpgsql', `--file=${file}`, url]);
    return async () => {
      const restored = `${url}_restored`;
      await this.setUp(restored, this.workers.slice(0, 2));
      await run(postgresProgram('pg_restore'), ['--no-owner', '--single-transaction', `--dbname=${restored}`, file]);
      await this.migrate(restored);
      await this.drop(name);
      for (const node of [...this.workers, this.coordinator]) {
        await this.takeDown(node, restored);
        await this.locally(node, `alter database ${nameOf(restored)} rename to ${name}`);
        await this.locally(node, `alter database ${name} allow_connections true`);
      }
    };
  }

  /** Drops its databases. */
  async stop(): Promise<void> {
    this.template = undefined;
    for (const name of this.names.splice(0)) {
      await this.drop(name);
      await this.onEachNode(`drop user if exists ${name}`);
    }
  }

  /** Citus's daemon for a database can be slow to leave it, while it is trying to reach a node. */
  private async drop(name: string): Promise<void> {
    const drop = (): Promise<void> => this.onEachNode(`drop database if exists ${name} with (force)`);
    await drop().catch(drop).catch(drop);
  }

  private async setUp(url: string, workers: string[]): Promise<void> {
    await this.onEachNode(`create database ${nameOf(url)} owner ${new URL(url).username}`);
    const { coordinator } = this;
    const nodes = [coordinator, ...this.workers];
    await Promise.all(nodes.map((node) => this.on(node, url, (sql) => sql`create extension citus`)));
    await this.on(
      coordinator,
      url,
      (sql) => sql`select citus_set_coordinator_host(${hostOf(coordinator)}, ${portOf(coordinator)}::int)`,
    );
    for (const worker of workers) await this.addWorker(url, worker);
  }

  private async endSessions(node: string, url: string): Promise<void> {
    await this.locally(
      node,
      `select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = '${nameOf(url)}'`,
    );
  }

  private async locally(node: string, statement: string): Promise<void> {
    await this.on(node, this.superuserUrl, async (sql) => {
      await sql`set citus.enable_ddl_propagation = off`;
      await sql.unsafe(statement);
    });
  }

  private async onEachNode(statement: string): Promise<void> {
    await Promise.all([this.coordinator, ...this.workers].map((node) => this.locally(node, statement)));
  }
}

export const hostOf = (node: string): string => node.slice(0, node.lastIndexOf(':'));
export const portOf = (node: string): number => Number(node.slice(node.lastIndexOf(':') + 1));
