// One parser for each sort of value that people type into a flag, a variable or a rule. Each takes the usual
// spellings and refuses the rest. Durations and times are in time.ts, and labels and service names in labels.ts.
import { quote, UserError } from '../errors.ts';

const QUOTED = /^(?:"([^"]*)"|'([^']*)'|[“„]([^“”]*)[”“]|‘([^‘’]*)’)$/;

/** Without the space and the pair of quotes that a file of variables, a chat or a CRLF leaves around a value. */
export function unwrapped(text: string): string {
  const trimmed = text.trim();
  return QUOTED.exec(trimmed)?.slice(1).join('').trim() ?? trimmed;
}

export function parseSwitch(text: string): boolean {
  if (/^(1|true|yes|y|on|enabled?)$/i.test(unwrapped(text))) return true;
  if (/^(0|false|no|n|off|disabled?)$/i.test(unwrapped(text))) return false;
  throw new UserError(`${quote(text)} is neither on nor off. Use true or false.`);
}

/** A size such as `512MB` or `1.5Gi`, in powers of 1024, or NaN. */
export function sizeBytesOrNaN(text: string): number {
  const [, amount, unit] = /^(\d{1,15}(?:\.\d{1,9})?)\s*(b|[kmgt]i?b?)$/.exec(unwrapped(text).toLowerCase()) ?? [];
  return unit ? Math.ceil(Number(amount) * 1024 ** 'bkmgt'.indexOf(unit[0])) : Number.NaN;
}

export function parseSizeBytes(text: string): number {
  const bytes = sizeBytesOrNaN(text);
  if (bytes > 0) return bytes;
  throw new UserError(`${quote(text)} is not a size. Use a number above 0 and a unit, such as 512MB or 20GB.`);
}

/** The `KEY=VALUE` parts of the agent's options, split as agent/native/options.cpp does. */
export function splitAgentOptions(text: string): string[] {
  return unwrapped(text)
    .split(/,[;\s]*|(?<=[^=;\s])[;\s]+(?=[\w.-]+\s*=|,|$)/)
    .map((option) => option.trim())
    .filter(Boolean);
}

/** By its spelling alone, as a URL has it. */
export function isLoopbackHost(host: string): boolean {
  return /^(localhost|127(\.\d+){1,3}|\[::1\])$/i.test(host);
}

// A URL may hold a secret in any part, so the errors below show none of it.

export function httpUrl(text: string): string {
  const url = URL.parse(unwrapped(text));
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return unwrapped(text);
  throw new UserError('Use an http or https URL, such as http://HOST:4040, with no user or password before its host.');
}

/** The value of an Authorization header. A file ends in a line break, and a copied header has its name. */
export function headerValue(text: string): string {
  const value = unwrapped(text).replace(/^authorization:\s*/i, '');
  if (/^[ -~]*$/.test(value)) return value;
  throw new UserError('An authorization header is one line of printable ASCII, such as "Bearer TOKEN".');
}

const HOST = String.raw`(?:\[[\da-f:.]+\]|[^\s@:/?#,[\]]*)(?::\d{1,5})?`;
const HOSTS = `${HOST}(?:,${HOST})*`;
/** Any other `@` in a query may as well end a password. */
const QUERY = String.raw`(?:\?(?:[^@#]|(?<=[?&](?:user|password)=[^&]*)@)*)?`;
const USUAL_FORM = new RegExp(`^(?:([^/?]*)@)?(${HOSTS}(?:/[^@?#]*)?${QUERY})$`, 'i');
const WITH_RAW_PASSWORD = new RegExp(`^([^@:/]*:[^@]*)@(${HOSTS}(?:[/?][^@#]*)?)$`, 'i');
const STARTS_WITH_HOST = new RegExp(`^${HOSTS}/`, 'i');

function encodedOnce(text: string): string {
  try {
    return encodeURIComponent(decodeURIComponent(text));
  } catch {
    return encodeURIComponent(text);
  }
}

/** Clients end the password at a `/`, `?` or `#`, look its start up as a host, and print that when it fails. */
function serverUrl(text: string, scheme: RegExp, advice: string): string {
  const [, protocol = '', rest] = /^(\w+):\/\/(.{0,8192})$/.exec(unwrapped(text)) ?? [];
  const parts =
    scheme.test(protocol) && (USUAL_FORM.exec(rest) ?? (!STARTS_WITH_HOST.test(rest) && WITH_RAW_PASSWORD.exec(rest)));
  if (!parts) throw new UserError(`${advice}. In a password, write / as %2F, ? as %3F and @ as %40.`);
  const [, credentials, address] = parts;
  const encoded = credentials?.split(/:(.*)/, 2).map(encodedOnce).join(':');
  return `${protocol.toLowerCase()}://${encoded ? `${encoded}@` : ''}${address}`;
}

export function postgresUrl(text: string): string {
  return serverUrl(
    text,
    /^postgres(ql)?$/i,
    'DATABASE_URL is not a Postgres URL. Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE',
  );
}

export function redisUrl(text: string): string {
  const advice = 'Write it as redis://:PASSWORD@HOST:6379, or with rediss for TLS';
  const url = serverUrl(text, /^rediss?$/i, advice);
  // The client would throw an error that holds the whole URL.
  if (!URL.canParse(url)) throw new UserError(`Its host or port is missing or wrong. ${advice}.`);
  return url;
}
