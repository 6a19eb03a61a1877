import type { AddressInfo } from 'node:net';
import { resolve } from 'node:path';
import { messageOf, UserError } from '../../profile/errors.ts';
import { checkExposure } from '../../runtime/access/gate.ts';
import { flagGrants, Keyring } from '../../runtime/access/keyring.ts';
import { LocalKey } from '../../runtime/access/local-key.ts';
import { ServerTls } from '../../runtime/access/server-tls.ts';
import { createApi, listen } from '../../runtime/http.ts';
import { createLog, type Log } from '../../runtime/log.ts';
import { packagePath } from '../../runtime/package.ts';
import { Parts, runUntilSignal, type Stoppable } from '../../runtime/shutdown.ts';
import { startTelemetry } from '../../runtime/telemetry.ts';
import { checkNotHalfDistributed } from '../../store/citus/distribute.ts';
import { checkConnection, connect, type DatabaseAddress, type Sql } from '../../store/database.ts';
import { startEmbeddedDatabase } from '../../store/embedded/embedded.ts';
import { migrate } from '../../store/migrate.ts';
import { DEFAULT_SETTINGS, type ServerSettings } from './server-settings.ts';

export type Role = 'serve' | 'ingest' | 'query' | 'worker';

export interface RunningServer extends Stoppable {
  url: string;
  /** The dashboard, with the local key if there is need of one. */
  link: string;
  /** Empty unless it ingests. */
  grpcAddress: string;
}

const MAX_CONNECTIONS = 10;

async function databaseAddress(
  { databaseUrl, data }: ServerSettings,
  parts: Parts,
  log: Log,
): Promise<DatabaseAddress> {
  if (databaseUrl) return { url: databaseUrl };
  log.info({ folder: resolve(data) }, 'starting the embedded database');
  return parts.add(await startEmbeddedDatabase(resolve(data), log)).address;
}

/** Connects, and brings the schema up to date. */
export async function openDatabase(
  settings: ServerSettings,
  parts: Parts,
  log: Log,
): Promise<{ database: DatabaseAddress; sql: Sql; applied: string[] }> {
  const database = await databaseAddress(settings, parts, log);
  const sql = connect(database, MAX_CONNECTIONS);
  parts.add({ stop: () => sql.end({ timeout: 5 }) });
  await checkConnection(sql);
  return { database, sql, applied: await migrate(sql, packagePath('migrations')) };
}

async function startParts(role: Role, settings: ServerSettings, parts: Parts): Promise<Omit<RunningServer, 'stop'>> {
  const { host, insecure, publicUrl, grpcPort, windowDays, hourDays, dayDays } = settings;
  if (role === 'worker' && !settings.databaseUrl) {
    throw new UserError('A worker of its own needs DATABASE_URL. With the embedded database, use "fleetflame serve".');
  }
  const log = createLog(settings.logLevel);
  const grants = flagGrants(settings);
  const tls = ServerTls.isWanted(settings) ? parts.add(new ServerTls(settings, log)) : undefined;
  const telemetry = parts.add(startTelemetry(role));
  const { database, sql } = await openDatabase(settings, parts, log);
  await checkNotHalfDistributed(sql);
  const keyring = parts.add(await Keyring.load(sql, grants, log));
  const gate = { keyring, localKey: new LocalKey(), tls, host, insecure, publicUrl };
  await checkExposure(gate, log);
  const app = await createApi(sql, gate, telemetry, log);
  parts.add({ stop: () => app.close() });
  const quotas = { series: settings.seriesQuota, stacks: settings.stackQuota, functions: settings.functionQuota };

  if (role === 'serve' || role === 'worker') {
    const { startWorker } = await import('../../services/worker/worker.ts');
    const { redisUrl, summaryInterval: intervalMs, workerCache: cacheBytes, maxStorage: maxStorageBytes } = settings;
    const retention = { windowDays, hourDays, dayDays };
    const { webhookUrl, webhookFormat, webhookAuthorization } = settings;
    const webhook = { webhookUrl, webhookFormat, webhookAuthorization, publicUrl };
    parts.add(
      await startWorker(
        { ...webhook, database, redisUrl, intervalMs, cacheBytes, maxStorageBytes, retention },
        sql,
        log,
      ),
    );
  }
  if (role === 'serve' || role === 'query') {
    const { addQueryRoutes } = await import('../../services/query/query.ts');
    await addQueryRoutes(app, sql, keyring, {
      database,
      cacheBytes: settings.queryCache,
      budgetBytes: settings.queryMemory,
    });
  }
  const uploads =
    role !== 'worker' &&
    (await import('../../services/ingest/import/import-route.ts')).addImportRoute(app, { database, quotas });
  // Query takes pushes too, so that one published address serves browsers and clients alike.
  const pushes =
    uploads &&
    (await import('../../services/ingest/push/routes.ts')).addPushRoutes(app, uploads, { database, quotas }, log);
  let grpcAddress = '';
  let ownDashboard = '';
  if (pushes && role !== 'query') {
    const { startGrpcServer } = await import('../../services/ingest/stream/grpc-server.ts');
    const ingest = {
      gate,
      grpcPort,
      quotas,
      memoryBytes: settings.ingestMemory,
      maxStreamAgeMs: settings.maxStreamAge,
      dashboardUrl: () => publicUrl ?? ownDashboard,
    };
    const ingestSql = connect(database, MAX_CONNECTIONS, { isForIngest: true });
    parts.add({ stop: () => ingestSql.end({ timeout: 5 }) });
    grpcAddress = parts.add(await startGrpcServer(ingest, ingestSql, pushes, log)).address;
  }
  const { url } = parts.add(await listen(app, host, settings.httpPort));
  if (role === 'serve') ownDashboard = url;
  let link = url;
  if (keyring.isOpen && !insecure && (role === 'serve' || role === 'query')) {
    // Browsers send a fragment to no server.
    link = `${url}/#key=${gate.localKey.text}`;
    try {
      parts.add(gate.localKey).save(app.addresses() as AddressInfo[]);
    } catch (error) {
      log.warn({ cause: messageOf(error) }, 'the local key cannot be saved: give it to commands with --token');
    }
  }
  log.info({ url, grpc: grpcAddress || undefined }, `${role} is ready`);
  return { url, link, grpcAddress };
}

/** Starts ingest, query and worker, or one of them, in this process. */
export async function startServe(settings: Partial<ServerSettings>, role: Role = 'serve'): Promise<RunningServer> {
  const parts = new Parts();
  try {
    return { ...(await startParts(role, { ...DEFAULT_SETTINGS, ...settings }, parts)), stop: () => parts.stop() };
  } catch (error) {
    await parts.stop();
    throw error;
  }
}

export async function serveCommand(settings: ServerSettings, role: Role): Promise<void> {
  await runUntilSignal(async (parts) => {
    const { link } = parts.add(await startServe(settings, role));
    // Not in the log, which is often shipped to where others read it.
    if (role === 'serve' || role === 'query') console.log(`The dashboard is at ${link}`);
  });
}
