import { unwrapped } from './control/settings.ts';
import { quote, UserError } from './errors.ts';
import { SERVICE_LABEL } from './labels.ts';
import type { WrittenMatcher } from './selector-syntax.ts';

export const SCOPES = ['ingest', 'read', 'admin'] as const;
export type Scope = (typeof SCOPES)[number];

/** The services that a token is limited to, or null for all. */
export type ServiceLimit = string[] | null;

/** What a token allows. */
export interface Grant {
  /** Empty on a server without tokens. */
  name: string;
  scope: Scope;
  services: ServiceLimit;
}

const MIN_TOKEN_LENGTH = 16;
const MAX_TOKEN_LENGTH = 1024;

/** A token as a flag gives it. Files end in a line break, and base64 tools put some inside. No error shows it. */
export function checkedToken(text: string, flag: string): string {
  const token = unwrapped(text.replace(/[\r\n]/g, ''));
  if (token.length >= MIN_TOKEN_LENGTH && token.length <= MAX_TOKEN_LENGTH && /^[ -~]+$/.test(token)) return token;
  throw new UserError(
    `${flag} must be ${MIN_TOKEN_LENGTH} to ${MAX_TOKEN_LENGTH} printable ASCII characters. "openssl rand -hex 32" makes a good one.`,
  );
}

export function isWithin(limit: ServiceLimit, service: string): boolean {
  return limit === null || limit.includes(service);
}

/** It is the same whether or not the service exists. */
export function outsideLimit(service: string): UserError {
  return new UserError(
    `The token is limited to other services than ${quote(service)}. Use one that covers it.`,
    'forbidden',
  );
}

export function checkWithin(limit: ServiceLimit, service: string): void {
  if (!isWithin(limit, service)) throw outsideLimit(service);
}

/** Whether a selector names one of the services outright, and so can never pick another. */
export function isPinnedTo(services: string[], matchers: WrittenMatcher[]): boolean {
  const onService = matchers.filter(({ label }) => label === SERVICE_LABEL);
  return onService.length > 0 && onService.every(({ operator, value }) => operator === '=' && services.includes(value));
}
