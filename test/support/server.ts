import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { callApi, type Parameters } from '../../cli/api-client.ts';
import type { Role } from '../../cli/server/serve.ts';
import type { UserError } from '../../profile/errors.ts';
import { keyPath } from '../../runtime/access/local-key.ts';
import type { ImportAnswer } from '../../services/ingest/import/import-api.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import { copyCluster, Postgres } from './postgres.ts';
import { type Process, startFleetflame, temporaryFolder } from './process.ts';

export interface ServerOptions {
  role?: Role;
  /** Without it, the database is embedded, in `data` or a new folder. */
  databaseUrl?: string;
  data?: string;
  /** Default: free ports. To restart a server in place, pass on its `options`. */
  httpPort?: number;
  grpcPort?: number;
  /** Its --admin-token, which `get`, `import` and `metric` then send. */
  token?: string;
  args?: string[];
  env?: NodeJS.ProcessEnv;
}

export class Server {
  constructor(
    readonly process: Process,
    readonly url: string,
    readonly grpcAddress: string,
    readonly options: ServerOptions,
  ) {}

  get token(): string | undefined {
    return this.options.token;
  }

  /** The local key of a server without tokens. `callApi` and commands find it by themselves. */
  get key(): string {
    const { hostname, port } = new URL(this.url);
    return readFileSync(keyPath({ address: hostname, port: Number(port) }), 'utf8').trim();
  }

  /** Fetches a route under /api/v1 as an admin. */
  fetch(route: string, init: RequestInit & { headers?: Record<string, string> } = {}): Promise<Response> {
    const headers = { authorization: `Bearer ${this.token ?? this.key}`, ...init.headers };
    return fetch(`${this.url}/api/v1/${route}`, { ...init, headers });
  }

  /** GETs a route under /api/v1. Throws the server's explanation if it refuses. */
  async get<Answer>(route: string, parameters: Parameters = {}): Promise<Answer> {
    return (await (await callApi(this, route, parameters)).json()) as Answer;
  }

  async import(body: string | Uint8Array, parameters: Parameters): Promise<ImportAnswer> {
    return (await (await callApi(this, 'import', parameters, { method: 'POST', body })).json()) as ImportAnswer;
  }

  /** The sum of the Prometheus samples of one name whose labels hold this text. */
  async metric(name: string, labels = ''): Promise<number> {
    const headers = this.token ? { authorization: `Bearer ${this.token}` } : undefined;
    const lines = (await (await fetch(`${this.url}/metrics`, { headers })).text()).split('\n');
    const samples = lines.filter((line) => line.split(/[{ ]/)[0] === name && line.includes(labels));
    return samples.reduce((total, line) => total + Number(line.slice(line.lastIndexOf(' '))), 0);
  }

  stop(signal?: NodeJS.Signals): Promise<number | null> {
    return this.process.stop(signal);
  }
}

/** For `catch`: the function table of a service or type that the server does not know, or not yet. */
export function noFunctions(error: UserError): Pick<FunctionsAnswer, 'total' | 'functions'> {
  if (!error.nearest) throw error;
  return { total: 0, functions: [] };
}

/** A data folder whose cluster is already made, since making one takes several seconds. */
export async function embeddedFolder(): Promise<string> {
  const make = async (): Promise<string> => {
    const [{ PGlite }, cluster] = [await import('@electric-sql/pglite'), temporaryFolder()];
    await (await PGlite.create(cluster)).close();
    return cluster;
  };
  const folder = temporaryFolder();
  await copyCluster('embedded-cluster', make, join(folder, 'postgres'));
  return folder;
}

/** Starts `fleetflame serve`, or one of its parts, and waits until it is ready. */
export async function startServer(options: ServerOptions = {}): Promise<Server> {
  const { role = 'serve', databaseUrl, httpPort = 0, grpcPort = 0, args = [], env } = options;
  const data = databaseUrl ? undefined : (options.data ?? (await embeddedFolder()));
  const flags = [
    '--http-port',
    String(httpPort),
    '--grpc-port',
    String(grpcPort),
    ...(data ? ['--data', data] : []),
    ...args,
  ];
  const started = startFleetflame([role, ...flags], {
    env: { DATABASE_URL: databaseUrl, FLEETFLAME_ADMIN_TOKEN: options.token, ...env },
  });
  const [line] = await started.waitForOutput(/^.* is ready"\}$/m);
  const { url, grpc = '' } = JSON.parse(line) as { url: string; grpc?: string };
  const ports = { httpPort: Number(new URL(url).port), grpcPort: Number(grpc.split(':')[1] ?? 0) };
  return new Server(started, url, grpc, { ...options, data, ...ports });
}

/** The same on a Postgres server of its own, which takes far less CPU to start than the embedded database. */
export async function startOnPostgres(options: ServerOptions = {}): Promise<Server> {
  return startServer({ ...options, databaseUrl: await (await Postgres.start()).createDatabase() });
}
