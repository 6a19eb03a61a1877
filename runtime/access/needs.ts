import type { Grant, Scope } from '../../profile/access.ts';
import { quote, UserError } from '../../profile/errors.ts';

/** What a route or an RPC asks of a token. */
export interface Need {
  scope: Scope;
  /** Whether tokens that are limited to some services may call it. It must then keep them to those. */
  takesLimited: boolean;
  /** Whether a server without tokens asks for its local key. */
  needsLocalKey?: true;
}

/** `public` needs no token. `probe` needs no client certificate either. */
export type Access = Need | 'public' | 'probe';

export const INGEST: Need = { scope: 'ingest', takesLimited: true };
export const READ: Need = { scope: 'read', takesLimited: true };
export const SAVE_DASHBOARD: Need = { scope: 'admin', takesLimited: true };
export const ADMIN: Need = { scope: 'admin', takesLimited: true, needsLocalKey: true };
export const FLEET_READ: Need = { scope: 'read', takesLimited: false };
/** Also what anything needs that does not say. */
export const FLEET_ADMIN: Need = { scope: 'admin', takesLimited: false, needsLocalKey: true };

export function describeNeed({ scope, takesLimited }: Need): string {
  const scopes = scope === 'admin' ? scope : `${scope} or admin`;
  return `a token with the scope ${scopes}${takesLimited ? '' : ', for all services'}`;
}

export function authorise({ name, scope, services }: Grant, need: Need): void {
  const hasScope = scope === need.scope || scope === 'admin';
  if (hasScope && (need.takesLimited || services === null)) return;
  const fault = hasScope ? 'is limited to some services' : `has the scope ${scope}`;
  throw new UserError(`The token ${quote(name)} ${fault}. This needs ${describeNeed(need)}.`, 'forbidden');
}

/** The token in an Authorization header: a bearer's, or Basic's password, or its user name if it has no password. */
export function tokenIn(authorization: string | undefined): string | undefined {
  const [, scheme, value] = /^(bearer|basic) +(.+)$/i.exec(authorization?.trim() ?? '') ?? [];
  if (scheme?.toLowerCase() !== 'basic') return value;
  const [user, ...password] = Buffer.from(value, 'base64').toString().split(':');
  return password.join(':').trim() || user.trim();
}
