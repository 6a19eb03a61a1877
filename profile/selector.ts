import { RE2JS } from 're2js';
import { messageOf, quote, UserError } from './errors.ts';
import { type Labels, labelValue } from './labels.ts';

export interface Matcher {
  label: string;
  /** As it was written, so that a query can be put together from some matchers of another. */
  text: string;
  matches(value: string): boolean;
}

export interface Query {
  type: string;
  matchers: Matcher[];
}

const MAX_QUERY_LENGTH = 16_384;
export const MAX_MATCHERS = 64;
/** Instructions that a pattern may compile to. Matching costs at most this much for each character. */
const MAX_PATTERN_PROGRAM_SIZE = 20_000;
export const TYPE_NAME = /[a-z_][a-z0-9_]{0,63}/;

/** Compiles with RE2, whose time is linear in the text, so that no pattern can hang the server. */
export function compilePattern(pattern: string): RE2JS {
  const refusal = (cause: string): UserError => new UserError(`The regular expression ${quote(pattern)} ${cause}`);
  if (pattern.length > MAX_QUERY_LENGTH) throw refusal(`is longer than ${MAX_QUERY_LENGTH} characters.`);
  let compiled: RE2JS;
  try {
    compiled = RE2JS.compile(pattern, RE2JS.DOTALL);
  } catch (error) {
    throw refusal(`is not valid (${messageOf(error)}). Use RE2 syntax, as in Prometheus.`);
  }
  if (compiled.programSize() > MAX_PATTERN_PROGRAM_SIZE) throw refusal('is too complex. Use smaller repeat counts.');
  return compiled;
}

function testOf(operator: string, operand: string): Matcher['matches'] {
  const isWanted = !operator.startsWith('!');
  if (!operator.endsWith('~')) return (value) => (value === operand) === isWanted;
  const pattern = compilePattern(operand);
  const answers = new Map<string, boolean>();
  return (value) => {
    if (!answers.has(value)) answers.set(value, pattern.matches(value) === isWanted);
    return answers.get(value) === true;
  };
}

const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', '\\': '\\', '"': '"', "'": "'" };
const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`/s;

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
    private readonly noun: string,
    private readonly advice: string,
  ) {
    if (text.length > MAX_QUERY_LENGTH)
      throw new UserError(`The ${noun} is longer than ${MAX_QUERY_LENGTH} characters.`);
  }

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

/** Reads from after the opening brace to after the closing one. */
function takeMatchers(scanner: Scanner): Matcher[] {
  const matchers: Matcher[] = [];
  while (!scanner.take(/\}/)) {
    if (matchers.length === MAX_MATCHERS) throw new UserError(`The selector has more than ${MAX_MATCHERS} matchers.`);
    const bare = scanner.take(/[a-z_][\w.]*/);
    const name = bare ?? scanner.expect(QUOTED, 'a label name or "}"');
    const operator = scanner.expect(/=~|!~|!=|=/, 'one of = != =~ !~');
    const operand = scanner.expect(QUOTED, 'a value in quotes');
    const matches = testOf(operator, unquote(operand));
    matchers.push({ label: bare ?? unquote(name), text: name + operator + operand, matches });
    scanner.expect(/,|(?=\})/, '"," or "}"');
  }
  return matchers;
}

/** Parses a profile type and an optional Prometheus-style selector. */
export function parseQuery(text: string): Query {
  const advice = 'Write a profile type and a selector, such as cpu{service_name="checkout"}.';
  const scanner = new Scanner(text, 'query', advice);
  const type = scanner.expect(TYPE_NAME, 'a profile type').toLowerCase();
  const matchers = scanner.take(/\{/) ? takeMatchers(scanner) : [];
  scanner.expect(/$/, matchers.length > 0 ? 'nothing more' : 'a selector in braces, or nothing more,');
  return { type, matchers };
}

/** Parses a selector with no profile type. */
export function parseSelector(text: string): Matcher[] {
  const advice = 'Write labels in braces, such as {service_name="checkout"}, or {} for all.';
  const scanner = new Scanner(text, 'selector', advice);
  scanner.expect(/\{/, '"{"');
  const matchers = takeMatchers(scanner);
  scanner.expect(/$/, 'nothing more');
  return matchers;
}

export function matchesAll(matchers: Matcher[], labels: Labels): boolean {
  return matchers.every(({ label, matches }) => matches(labelValue(labels, label)));
}
