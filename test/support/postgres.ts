import { execFile, execFileSync } from 'node:child_process';
import { chownSync, existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packagePath } from '../../runtime/package.ts';
import { connect } from '../../store/database.ts';
import { migrate } from '../../store/migrate.ts';
import { freePort, Process, type SpawnSettings, temporaryFolder } from './process.ts';

const VERSIONS_FOLDER = '/usr/lib/postgresql';

/** A folder for a server that refuses to run as root, and the user to run it as. */
export function unprivilegedFolder(): { folder: string; user: SpawnSettings } {
  const folder = temporaryFolder();
  if (process.getuid?.() !== 0) return { folder, user: { cwd: folder } };
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'postgres'], { encoding: 'utf8' })));
  chownSync(folder, uid, gid);
  return { folder, user: { cwd: folder, uid, gid } };
}

const newestVersion = (): number => Math.max(...readdirSync(VERSIONS_FOLDER).map(Number));

export function postgresProgram(name: string): string {
  return join(VERSIONS_FOLDER, String(newestVersion()), 'bin', name);
}

/** Copies a cluster that is made once and kept in `.cache`, since making one takes ten times as long or more. */
export async function copyCluster(name: string, make: () => Promise<string>, target: string): Promise<void> {
  const cached = packagePath('.cache', name);
  if (!existsSync(cached)) {
    mkdirSync(packagePath('.cache'), { recursive: true });
    const draft = mkdtempSync(`${cached}.`);
    execFileSync('cp', ['-aT', await make(), draft]);
    try {
      renameSync(draft, cached);
    } catch (error) {
      // Another test file may have been faster.
      if (!existsSync(cached)) throw error;
      rmSync(draft, { recursive: true });
    }
  }
  execFileSync('cp', ['-aT', cached, target]);
}

async function makeCluster(): Promise<string> {
  const { folder, user } = unprivilegedFolder();
  const flags = ['-D', 'data', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync'];
  execFileSync(postgresProgram('initdb'), flags, user);
  return join(folder, 'data');
}

/** Debian's Postgres on a free loopback port. */
export class Postgres {
  private server?: Process;
  private databases = 0;

  private constructor(
    readonly port: number,
    private readonly home: ReturnType<typeof unprivilegedFolder>,
    private readonly settings: Record<string, string>,
  ) {}

  /** `fsync` is off unless `settings` say otherwise: tests kill processes, not the machine. */
  static async start(settings: Record<string, string> = {}): Promise<Postgres> {
    const home = unprivilegedFolder();
    await copyCluster(`postgres-${newestVersion()}-of-${home.user.uid}`, makeCluster, join(home.folder, 'data'));
    const postgres = new Postgres(await freePort(), home, { fsync: 'off', ...settings });
    await postgres.launch();
    return postgres;
  }

  get pid(): number | undefined {
    return this.server?.child.pid;
  }

  get dataFolder(): string {
    return join(this.home.folder, 'data');
  }

  get superuserUrl(): string {
    return `postgres://postgres@127.0.0.1:${this.port}/postgres`;
  }

  /** The URL of a database with no data. On Citus (test/citus/cluster.ts) it has its tables already. */
  createDatabase(): Promise<string> {
    return this.createEmptyDatabase();
  }

  /** On Citus this also distributes. */
  async migrate(url: string): Promise<void> {
    const sql = connect({ url }, 1);
    await migrate(sql, packagePath('migrations')).finally(() => sql.end());
  }

  /** The URL of a database with no table, for its owner, who is no superuser. */
  async createEmptyDatabase(): Promise<string> {
    const name = `fleetflame${++this.databases}`;
    const sql = connect({ url: this.superuserUrl }, 1);
    await sql`create user ${sql(name)}`;
    await sql`create database ${sql(name)} owner ${sql(name)}`;
    await sql.end();
    return `postgres://${name}@127.0.0.1:${this.port}/${name}`;
  }

  /** Takes a base backup. The function that it gives crashes the server and starts that in its place, as a failover does. */
  async laggingReplica(): Promise<() => Promise<void>> {
    const flags = ['--pgdata=replica', '--checkpoint=fast', '--no-sync', `--dbname=${this.superuserUrl}`];
    await promisify(execFile)(postgresProgram('pg_basebackup'), flags, this.home.user);
    return async () => {
      await this.stop();
      renameSync(this.dataFolder, `${this.dataFolder}-lost`);
      renameSync(join(this.home.folder, 'replica'), this.dataFolder);
      await this.launch();
    };
  }

  /** Dumps a database. The function that it gives puts the dump in the database's place, whoever is using it. */
  async dump(url: string): Promise<() => Promise<void>> {
    const name = new URL(url).pathname.slice(1);
    const file = join(this.home.folder, `${name}.dump`);
    await promisify(execFile)(postgresProgram('pg_dump'), ['--format=custom', `--file=${file}`, url]);
    return async () => {
      const sql = connect({ url: this.superuserUrl }, 1);
      await sql`create database restored owner ${sql(name)}`;
      const target = `--dbname=${url.replace(/\w+$/, 'restored')}`;
      await promisify(execFile)(postgresProgram('pg_restore'), ['--no-owner', '--single-transaction', target, file]);
      await sql`drop database ${sql(name)} with (force)`;
      await sql`alter database restored rename to ${sql(name)}`;
      await sql.end();
    };
  }

  /** Stops it as a crash would, and starts it again. */
  async restart(): Promise<void> {
    await this.stop();
    await this.launch();
  }

  async stop(): Promise<void> {
    await this.server?.stop('SIGQUIT');
  }

  async launch(): Promise<void> {
    const settings = { port: this.port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...this.settings };
    const flags = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    this.server = new Process(postgresProgram('postgres'), ['-D', 'data', ...flags], this.home.user);
    await this.server.waitForOutput(/ready to accept (read-only )?connections/);
  }
}
