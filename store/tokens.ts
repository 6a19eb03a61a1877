import { hash, randomBytes } from 'node:crypto';
import type { Grant } from '../profile/access.ts';
import { EVERY_SERVICE } from '../profile/control/rules.ts';
import { quote, UserError } from '../profile/errors.ts';
import { parseServiceName } from '../profile/labels.ts';
import type { Queries } from './database.ts';

const MAX_TOKENS = 10_000;
const MAX_TOKEN_SERVICES = 100;
const TOKEN_NAME = /^[a-z0-9][\w.@-]{0,63}$/i;
/** Lets scanners for leaked secrets, and people, know a token for what it is. */
const TOKEN_PREFIX = 'fft_';

export interface StoredToken extends Grant {
  createdMs: number;
}

/** In hexadecimal. */
export function tokenHash(token: string): string {
  return hash('sha256', token);
}

/** Goes up with each token that is made or revoked. 0 if there has never been one. */
export async function tokenRevision(sql: Queries): Promise<number> {
  const [{ revision }] = await sql<{ revision: number }[]>`select count(*) + count(revoked_ms) as revision from tokens`;
  return revision;
}

/** The tokens in force, by their hashes, in order of name. */
export async function readTokens(sql: Queries): Promise<Map<string, StoredToken>> {
  const rows = await sql<(StoredToken & { sha256: string })[]>`
    select encode(sha256, 'hex') as sha256, name, scope, to_jsonb(services) as services, created_ms as "createdMs"
    from tokens where revoked_ms is null order by name`;
  return new Map(rows.map(({ sha256, ...token }) => [sha256, token]));
}

function checkName(name: string): void {
  if (TOKEN_NAME.test(name)) return;
  throw new UserError(
    `The token name ${quote(name)} is not valid. Use up to 64 letters, digits and "_.@-", starting with a letter or digit.`,
  );
}

function checkServices(services: string[]): void {
  if (services.length === 0 || services.length > MAX_TOKEN_SERVICES || services.includes(EVERY_SERVICE)) {
    throw new UserError(`Limit a token to 1 to ${MAX_TOKEN_SERVICES} services by name, or leave them out for all.`);
  }
}

/** The answer is the only place where the token itself ever appears. */
export async function createToken(sql: Queries, grant: Grant): Promise<StoredToken & { token: string }> {
  const { name, scope } = grant;
  const services = grant.services && [...new Set(grant.services.map(parseServiceName))].sort();
  checkName(name);
  if (services) checkServices(services);
  const [{ count }] = await sql<{ count: number }[]>`select count(*) from tokens where revoked_ms is null`;
  if (count >= MAX_TOKENS) throw new UserError(`There are already ${MAX_TOKENS} tokens. Revoke some.`, 'too-large');
  const [token, createdMs] = [TOKEN_PREFIX + randomBytes(32).toString('hex'), Date.now()];
  const inserted = await sql`
    insert into tokens (name, sha256, scope, services, created_ms)
    values (${name}, decode(${tokenHash(token)}, 'hex'), ${scope}, ${services}::text[], ${createdMs})
    on conflict do nothing`;
  if (inserted.count === 0)
    throw new UserError(`There is already a token ${quote(name)}. Revoke it, or choose another name.`, 'conflict');
  return { name, scope, services, createdMs, token };
}

export async function revokeToken(sql: Queries, name: string): Promise<void> {
  checkName(name);
  const { count } = await sql`update tokens set revoked_ms = ${Date.now()} where name = ${name} and revoked_ms is null`;
  if (count === 0)
    throw new UserError(`There is no token ${quote(name)}. "fleetflame token list" names them.`, 'not-found');
}
