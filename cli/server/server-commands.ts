import { type Command, InvalidArgumentError, Option } from 'commander';
import { headerValue, httpUrl, parseSizeBytes, redisUrl } from '../../profile/control/settings.ts';
import { CHANNEL_FORMATS } from '../../profile/findings/notifications.ts';
import { parseDurationMs } from '../../profile/time.ts';
import { logLevelOption, port, wholeNumber } from '../options.ts';
import type { MigrateSettings } from './run-migrations.ts';
import type { Role } from './serve.ts';
import { DEFAULT_SETTINGS, type ServerSettings } from './server-settings.ts';

const ROLES: Record<Role, string> = {
  serve: 'run ingest, query and worker in one process, on one HTTP port',
  ingest: "take in daemons' streams over gRPC, and imports over HTTP",
  query: 'serve the HTTP API, imports and the dashboard',
  worker: 'build summaries and apply retention',
};

const count = wholeNumber(1, 2_000_000_000);
const days = wholeNumber(1, 36_500);

function interval(text: string): number {
  const milliseconds = parseDurationMs(text);
  if (milliseconds >= 100 && milliseconds <= 86_400_000) return milliseconds;
  throw new InvalidArgumentError('Use a duration from 100ms to 1d.');
}

function storageLimit(text: string): number {
  return text.toLowerCase() === 'none' ? Infinity : parseSizeBytes(text);
}

function flag(flags: string, description: string, parse: (text: string) => string | number = String): Option {
  const option = new Option(flags, description).argParser(parse);
  const value = DEFAULT_SETTINGS[option.attributeName() as keyof ServerSettings];
  if (value === undefined || value === Infinity) return option;
  if (parse === parseSizeBytes) return option.default(value, `${Number(value) >> 20}MB`);
  return option.default(value, parse === interval ? `${Number(value) / 1000}s` : undefined);
}

/** All roles take all flags, so that one set of settings serves a whole deployment. */
function addServerFlags(command: Command): Command {
  const groups: Record<string, Option[]> = {
    'Database:': [
      flag('--database-url <url>', 'a Postgres server, 14 or later; without it the database is embedded').env(
        'DATABASE_URL',
      ),
      flag('--data <dir>', 'folder of the embedded database'),
    ],
    'Process:': [
      flag('--host <address>', 'address to listen on; any but loopback needs a token or --insecure'),
      flag('--http-port <port>', 'port of the API, dashboard, health and metrics; 0 picks a free one', port),
      flag('--grpc-port <port>', 'port that daemons stream to', port),
      logLevelOption(),
    ],
    'Access:': [
      flag('--admin-token <token>', 'a secret that allows everything; its variable keeps it out of process lists'),
      flag('--ingest-token <token>', 'one that only sends profiles, of any service'),
      flag('--read-token <token>', 'one that only reads, of any service'),
      new Option('--insecure', 'while there are no tokens, let in anyone, on any address'),
      flag('--tls-cert <file>', 'serve HTTP and gRPC over TLS with this certificate; renewals need no restart'),
      flag('--tls-key <file>', "that certificate's key"),
      flag('--tls-client-ca <file>', 'ask clients for a certificate from this authority, as well as a token'),
    ],
    'Ingest:': [
      flag(
        '--ingest-memory <size>',
        'for windows that await their commit, and as much again for known stacks',
        parseSizeBytes,
      ),
      flag(
        '--max-stream-age <duration>',
        'ask daemons to reconnect after this, to spread them over replicas',
        interval,
      ),
      flag('--series-quota <count>', 'new series that one service may add in a day', count),
      flag('--stack-quota <count>', 'new stacks that one service may add in a day; no limit unless given', count),
      flag('--function-quota <count>', 'new function names that one service may add in a day', count),
    ],
    'Query:': [
      flag(
        '--query-memory <size>',
        'refuse a query that needs more (default: an eighth of the memory, up to 512MB)',
        parseSizeBytes,
      ),
      flag(
        '--query-cache <size>',
        'for summaries, stacks and names that queries have read (default: the same)',
        parseSizeBytes,
      ),
    ],
    'Worker:': [
      flag('--redis-url <url>', 'share jobs among workers; without it each runs its own', redisUrl).env('REDIS_URL'),
      flag('--summary-interval <duration>', 'how often to summarise new windows', interval),
      flag('--webhook-url <url>', 'post each finding here; the dashboard can add more channels', httpUrl),
      new Option('--webhook-format <format>', 'the form of those posts (default: json)').choices(CHANNEL_FORMATS),
      flag('--webhook-authorization <header>', 'their Authorization header, such as "Bearer TOKEN"', headerValue),
      flag(
        '--public-url <url>',
        'where people reach the dashboard, for the links in notifications and of "run"',
        httpUrl,
      ),
      flag('--worker-cache <size>', 'for stacks and names that the worker has read', parseSizeBytes),
      flag('--window-days <days>', 'keep windows and minute summaries this long; stored, and 7 at first', days),
      flag('--hour-days <days>', 'keep hour summaries this long; stored, and 90 at first', days),
      flag('--day-days <days>', 'keep day summaries this long; stored, and 400 at first', days),
      flag(
        '--max-storage <size>',
        'past this size, drop the oldest days of windows early; stored until it is "none"',
        storageLimit,
      ),
    ],
  };
  for (const [heading, options] of Object.entries(groups))
    for (const option of options) command.addOption(option.helpGroup(heading));
  return command;
}

export function addServerCommands(program: Command): void {
  for (const [role, description] of Object.entries(ROLES) as [Role, string][]) {
    const example = role === 'serve' ? '' : 'DATABASE_URL=postgres://fleetflame@db/fleetflame ';
    addServerFlags(program.command(role).description(description))
      .addHelpText('after', `\nExample:\n  ${example}fleetflame ${role} --http-port 4040`)
      .action(async (settings: ServerSettings) => (await import('./serve.ts')).serveCommand(settings, role));
  }
  const description = 'bring the schema up to date, as every service also does when it starts';
  addServerFlags(program.command('migrate').description(description))
    .option('--distribute', 'then spread the tables over the workers of Citus, by service')
    .option('--shards <count>', 'with --distribute: how many parts, and so the most workers', wholeNumber(1, 1024), 32)
    .action(async (settings: MigrateSettings) => (await import('./run-migrations.ts')).migrateCommand(settings));
}
