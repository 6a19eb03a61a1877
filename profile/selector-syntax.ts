import { quote, UserError } from './errors.ts';

/** A matcher as it was written. `selector.ts` gives it its meaning, which takes a library that the page does not load. */
export interface WrittenMatcher {
  label: string;
  operator: string;
  value: string;
  /** So that a query can be put together from some matchers of another. */
  text: string;
}

export const MAX_QUERY_LENGTH = 16_384;
export const MAX_MATCHERS = 64;
export const TYPE_NAME = /[a-z_][a-z0-9_]{0,63}/;

const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', '\\': '\\', '"': '"', "'": "'" };
const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`/s;
const BARE_LABEL = /[a-z_][\w.]*/;
const OPERATOR = /=~|!~|!=|=/;

/** An unknown escape keeps its backslash, so `"1\.4"` means what its writer meant. */
function unquote(quoted: string): string {
  const body = quoted.slice(1, -1);
  if (quoted.startsWith('`')) return body;
  return body.replace(/\\(?:u([0-9a-f]{4})|(.))/gis, (whole, code?: string, character = '') =>
    code ? String.fromCharCode(Number.parseInt(code, 16)) : (ESCAPES[character] ?? whole),
  );
}

class Scanner {
  private position = 0;

  constructor(
    private readonly text: string,
    private readonly noun = 'query',
    private readonly advice = 'Write a profile type and a selector, such as cpu{service_name="checkout"}.',
  ) {}

  take(token: RegExp): string | undefined {
    const sticky = new RegExp(`\\s*(${token.source})`, 'isy');
    sticky.lastIndex = this.position;
    const match = sticky.exec(this.text);
    if (match) this.position = sticky.lastIndex;
    return match?.[1];
  }

  expect(token: RegExp, description: string): string {
    const found = this.take(token);
    if (found !== undefined) return found;
    const rest = this.text.slice(this.position).trim();
    throw new UserError(
      `The ${this.noun} ${quote(this.text)} is not valid: expected ${description} ${rest ? `at ${quote(rest)}` : 'at its end'}. ${this.advice}`,
    );
  }
}

function takeMatcher(scanner: Scanner): WrittenMatcher {
  const bare = scanner.take(BARE_LABEL);
  const name = bare ?? scanner.expect(QUOTED, 'a label name or "}"');
  const operator = scanner.expect(OPERATOR, 'one of = != =~ !~');
  const operand = scanner.expect(QUOTED, 'a value in quotes');
  return { label: bare ?? unquote(name), operator, value: unquote(operand), text: name + operator + operand };
}

/** Reads from after the opening brace to after the closing one. */
function takeMatchers(scanner: Scanner): WrittenMatcher[] {
  const matchers: WrittenMatcher[] = [];
  while (!scanner.take(/\}/)) {
    if (matchers.length === MAX_MATCHERS) throw new UserError(`The selector has more than ${MAX_MATCHERS} matchers.`);
    matchers.push(takeMatcher(scanner));
    scanner.expect(/,|(?=\})/, '"," or "}"');
  }
  return matchers;
}

function checkLength(text: string, noun: string): void {
  if (text.length > MAX_QUERY_LENGTH) throw new UserError(`The ${noun} is longer than ${MAX_QUERY_LENGTH} characters.`);
}

/** Reads a profile type and an optional Prometheus-style selector. */
export function readQuery(text: string): { type: string; matchers: WrittenMatcher[] } {
  checkLength(text, 'query');
  const scanner = new Scanner(text);
  const type = scanner.expect(TYPE_NAME, 'a profile type').toLowerCase();
  const matchers = scanner.take(/\{/) ? takeMatchers(scanner) : [];
  scanner.expect(/$/, matchers.length > 0 ? 'nothing more' : 'a selector in braces, or nothing more,');
  return { type, matchers };
}

/** Reads a selector with no profile type. */
export function readSelector(text: string): WrittenMatcher[] {
  checkLength(text, 'selector');
  const advice = 'Write labels in braces, such as {service_name="checkout"}, or {} for all.';
  const scanner = new Scanner(text, 'selector', advice);
  scanner.expect(/\{/, '"{"');
  const matchers = takeMatchers(scanner);
  scanner.expect(/$/, 'nothing more');
  return matchers;
}

/** The finished matchers of a query or selector that may be half typed. */
export function finishedMatchers(text: string): WrittenMatcher[] {
  const scanner = new Scanner(text.slice(text.indexOf('{') + 1));
  const matchers: WrittenMatcher[] = [];
  while (scanner.take(/$/) === undefined) {
    try {
      matchers.push(takeMatcher(scanner));
    } catch {
      scanner.take(/\w+|./);
    }
  }
  return matchers;
}

/** The label, operator and start of the value, if `text` is one matcher that is cut off before its closing quote. */
export function unfinishedMatcher(text: string): WrittenMatcher | undefined {
  for (const whole of [`${text}"`, `${text}""`]) {
    const [matcher] = finishedMatchers(`{${whole}`);
    if (matcher?.text.replace(/\s/g, '') === whole.replace(/\s/g, '')) return matcher;
  }
  return undefined;
}

export function formatMatcher({ label, operator, value }: Omit<WrittenMatcher, 'text'>): string {
  return `${label}${operator}${JSON.stringify(value)}`;
}
