import type { ChannelFormat } from '../../profile/findings/notifications.ts';
import type { FlagTokens } from '../../runtime/access/keyring.ts';
import type { ServerTlsFiles } from '../../runtime/access/server-tls.ts';
import type { LogLevel } from '../../runtime/log.ts';

/** The flags of `serve`, `ingest`, `query` and `worker`. */
export interface ServerSettings extends FlagTokens, ServerTlsFiles {
  data: string;
  databaseUrl?: string;
  redisUrl?: string;
  host: string;
  insecure?: boolean;
  httpPort: number;
  grpcPort: number;
  logLevel: LogLevel;
  ingestMemory: number;
  maxStreamAge: number;
  seriesQuota: number;
  stackQuota: number;
  functionQuota: number;
  /** By default, these two follow the memory limit. */
  queryMemory?: number;
  queryCache?: number;
  workerCache: number;
  summaryInterval: number;
  webhookUrl?: string;
  webhookFormat?: ChannelFormat;
  webhookAuthorization?: string;
  publicUrl?: string;
  /** These four have no default here: what is not given stays as the database has it. */
  windowDays?: number;
  hourDays?: number;
  dayDays?: number;
  /** Infinity lifts the limit. */
  maxStorage?: number;
}

export const DEFAULT_SETTINGS: ServerSettings = {
  data: 'fleetflame-data',
  host: '127.0.0.1',
  httpPort: 4040,
  grpcPort: 4041,
  logLevel: 'info',
  ingestMemory: 256 << 20,
  maxStreamAge: 600_000,
  seriesQuota: 50_000,
  stackQuota: Infinity,
  functionQuota: 500_000,
  workerCache: 1024 << 20,
  summaryInterval: 30_000,
};
