import { RE2JS } from 're2js';
import { messageOf, quote, UserError } from './errors.ts';
import { type Labels, labelValue } from './labels.ts';
import { MAX_QUERY_LENGTH, readQuery, readSelector, type WrittenMatcher } from './selector-syntax.ts';

export { TYPE_NAME } from './selector-syntax.ts';

export interface Matcher extends WrittenMatcher {
  matches(value: string): boolean;
}

export interface Query {
  type: string;
  matchers: Matcher[];
}

/** For all the patterns of one selector or filter. Matching takes about this many steps for each character, at most. */
const MAX_PATTERN_COST = 20_000;
/** Building a class such as `\pL` takes as long as this many instructions. */
const UNICODE_CLASS_COST = 30;
/** A range that ignores case is built a character at a time. */
const FOLDED_CHARACTERS_PER_INSTRUCTION = 100;

/** Closing brackets are optional, so that a pattern that lacks them takes no longer to scan. */
const PATTERN_TOKEN = new RegExp(
  [
    /\\Q(?<literal>.*?)(?:\\E|$)/,
    /(?<flags>\(\?[a-zA-Z-]*\))/,
    /(?<open>\((?:\?[a-zA-Z-]*:)?)/,
    /\{(?<least>\d{1,4})(?:,(?<most>\d{0,4}))?\}/,
    /\[\^?\]?(?:\[:\^?\w{1,8}:\]|\\.|[^\]])*\]?/,
    /\\[pPx]\{[^}]*\}?|\\?./,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gs',
);

/** About how many instructions a pattern compiles to. RE2 tells only after it has written every repeat out. */
export function estimatedProgramSize(pattern: string): number {
  const outerSizes: number[] = [];
  let size = 0;
  /** Of what a repeat would apply to. */
  let lastSize = 0;
  for (const { 0: token, groups = {} } of pattern.matchAll(PATTERN_TOKEN)) {
    const { literal, flags, open, least, most } = groups;
    if (flags || literal === '') continue;
    if (open) {
      outerSizes.push(size);
      size = open === '(' ? 2 : 0;
    } else if (token === ')') {
      lastSize = Math.max(1, size);
      size = lastSize + (outerSizes.pop() ?? 0);
    } else if (least) {
      const count = Math.max(1, Number(least), Number(most ?? 0));
      const repeatedSize = lastSize * count + (count - Number(least));
      size += repeatedSize - lastSize;
      lastSize = repeatedSize;
    } else {
      size += literal?.length ?? 1;
      lastSize = '*+?'.includes(token) ? lastSize + 1 : 1;
    }
  }
  return outerSizes.reduce((total, outerSize) => total + outerSize, size);
}

function costOf(pattern: string): number {
  let cost = estimatedProgramSize(pattern) + UNICODE_CLASS_COST * (pattern.match(/\\p/gi)?.length ?? 0);
  if (!/\(\?[msU]*i/.test(pattern)) return cost;
  for (const [, hex, character] of pattern.matchAll(/-(?:\\x\{([\da-f]+)|([^\0-\x7f]))/giu)) {
    cost += (hex ? Number.parseInt(hex, 16) : (character.codePointAt(0) ?? 0)) / FOLDED_CHARACTERS_PER_INSTRUCTION;
  }
  return cost;
}

/** Compiles with RE2, whose time is linear in the text, so that no pattern can hang the server. */
export function compilePatterns(patterns: string[]): RE2JS[] {
  let cost = 0;
  return patterns.map((pattern) => {
    const refusal = (cause: string): UserError => new UserError(`The regular expression ${quote(pattern)} ${cause}`);
    if (pattern.length > MAX_QUERY_LENGTH) throw refusal(`is longer than ${MAX_QUERY_LENGTH} characters.`);
    const others = cost > 0 ? ', with those before it' : '';
    cost += costOf(pattern);
    if (!(cost <= MAX_PATTERN_COST)) {
      throw refusal(`is too complex${others}. Use smaller repeat counts, and fewer classes of Unicode characters.`);
    }
    try {
      return RE2JS.compile(pattern, RE2JS.DOTALL);
    } catch (error) {
      throw refusal(`is not valid (${messageOf(error)}). Use RE2 syntax, as in Prometheus.`);
    }
  });
}

export function compileMatchers(written: WrittenMatcher[]): Matcher[] {
  const withPatterns = written.filter(({ operator }) => operator.endsWith('~'));
  const patterns = compilePatterns(withPatterns.map(({ value }) => value));
  return written.map((matcher) => {
    const isWanted = !matcher.operator.startsWith('!');
    const pattern: RE2JS | undefined = patterns[withPatterns.indexOf(matcher)];
    if (!pattern) return { ...matcher, matches: (value) => (value === matcher.value) === isWanted };
    const answers = new Map<string, boolean>();
    const matches = (value: string): boolean => {
      if (!answers.has(value)) answers.set(value, pattern.matches(value) === isWanted);
      return answers.get(value) === true;
    };
    return { ...matcher, matches };
  });
}

/** Parses a profile type and an optional Prometheus-style selector. */
export function parseQuery(text: string): Query {
  const { type, matchers } = readQuery(text);
  return { type, matchers: compileMatchers(matchers) };
}

/** Parses a selector with no profile type. */
export function parseSelector(text: string): Matcher[] {
  return compileMatchers(readSelector(text));
}

/** The text of a query for the series that have these labels. */
export function queryOf(type: string, labels: Labels): string {
  const matchers = Object.entries(labels).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return `${type}{${matchers.join(', ')}}`;
}

export function matchesAll(matchers: Matcher[], labels: Labels): boolean {
  return matchers.every(({ label, matches }) => matches(labelValue(labels, label)));
}
