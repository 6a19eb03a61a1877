import type { Scope } from '../../profile/access.ts';
import { printable, printableJson } from '../../profile/printable.ts';
import { formatTime } from '../../profile/time.ts';
import { createLog } from '../../runtime/log.ts';
import { Parts } from '../../runtime/shutdown.ts';
import type { NewToken, TokenList } from '../../services/query/api/tokens-schema.ts';
import type { Sql } from '../../store/database.ts';
import { createToken, readTokens, revokeToken } from '../../store/tokens.ts';
import { type ApiTarget, callApi, getJson, sendJson } from '../api-client.ts';
import { printColumns } from '../output/columns.ts';
import { DEFAULT_SETTINGS } from '../server/server-settings.ts';

export interface TokenFlags extends ApiTarget {
  databaseUrl?: string;
  data?: string;
  json?: true;
}

/** Works on the database if the flags name one, and else through the API. */
async function either<Result>(
  { databaseUrl, data }: TokenFlags,
  onDatabase: (sql: Sql) => Promise<Result>,
  throughApi: () => Promise<Result>,
): Promise<Result> {
  if (!databaseUrl && !data) return throughApi();
  const { openDatabase } = await import('../server/serve.ts');
  const parts = new Parts();
  try {
    const settings = { ...DEFAULT_SETTINGS, databaseUrl, ...(data && { data }) };
    return await onDatabase((await openDatabase(settings, parts, createLog('warn'))).sql);
  } finally {
    await parts.stop();
  }
}

const servicesText = (services: string[] | null): string => services?.join(', ') ?? 'all services';

export async function create(flags: TokenFlags & { name: string; scope: Scope; service?: string[] }): Promise<void> {
  const { name, scope, service: services } = flags;
  const created = await either<NewToken>(
    flags,
    (sql) => createToken(sql, { name, scope, services: services ?? null }),
    () => sendJson(flags, 'POST', 'tokens', { name, scope, services }),
  );
  // Standard output holds nothing else, so that a script can take it.
  console.log(flags.json ? printableJson(created) : created.token);
  const reach = printable(servicesText(created.services));
  console.error(`Made the token ${name}: ${scope}, for ${reach}. Keep it now, since it is not shown again.`);
}

export async function list(flags: TokenFlags): Promise<void> {
  const answer = await either<TokenList>(
    flags,
    async (sql) => ({ tokens: [...(await readTokens(sql)).values()] }),
    () => getJson(flags, 'tokens'),
  );
  const rows = answer.tokens.map(({ name, scope, services, createdMs }) => {
    return [name, scope, createdMs ? formatTime(createdMs) : "by the server's flag", servicesText(services)];
  });
  if (flags.json) console.log(printableJson(answer));
  else if (rows.length > 0) printColumns(['NAME', 'SCOPE', 'MADE', 'FOR'], rows);
  else console.log('No token is stored.');
}

export async function revoke(name: string, flags: TokenFlags): Promise<void> {
  await either<unknown>(
    flags,
    (sql) => revokeToken(sql, name),
    () => callApi(flags, `tokens/${encodeURIComponent(name)}`, {}, { method: 'DELETE' }),
  );
  console.log(flags.json ? printableJson({ name }) : `Revoked the token ${name}.`);
}
