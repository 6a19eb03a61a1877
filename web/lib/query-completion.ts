import { finishedMatchers, formatMatcher, unfinishedMatcher } from '../../profile/selector-syntax.ts';
import { escapePattern, joinQuery, typeOf } from './query-text.ts';

/** What is being typed at the caret of a query. */
export interface Slot {
  kind: 'type' | 'label' | 'value';
  prefix: string;
  /** The text that a completion replaces. */
  start: number;
  end: number;
  /** The query without the matcher being typed: completions come from what it selects. */
  context: string;
  label: string;
  operator: string;
}

const VALUE_REST = /^(?:[^"\\]|\\.)*"/;

/** Where the matcher that holds the end of `text` starts, or -1 outside the braces. */
function matcherStart(text: string): number {
  let start = -1;
  for (const { 0: token, index } of text.matchAll(/"(?:[^"\\]|\\.)*"?|[{,]\s*|}/g)) {
    if (token[0] !== '"') start = token === '}' ? -1 : index + token.length;
  }
  return start;
}

export function slotAt(query: string, caret: number): Slot | undefined {
  const [before, after] = [query.slice(0, caret), query.slice(caret)];
  const blank = { label: '', operator: '', context: '' };
  if (!before.includes('{')) {
    return { ...blank, kind: 'type', prefix: before.trim(), start: 0, end: query.split('{', 1)[0].length };
  }
  const start = matcherStart(before);
  if (start < 0) return undefined;
  const typed = before.slice(start);
  const context = joinQuery(
    typeOf(query),
    finishedMatchers(query.slice(0, start)).map((matcher) => matcher.text),
  );
  if (/^[\w.]*$/.test(typed)) {
    return { ...blank, kind: 'label', prefix: typed, start, end: caret + after.search(/[^\w.]|$/), context };
  }
  const matcher = unfinishedMatcher(typed);
  if (!matcher) return undefined;
  const { label, operator, value: prefix } = matcher;
  const isInQuotes = typed.includes('"') && !/^\s*,/.test(after);
  const rest = isInQuotes ? (VALUE_REST.exec(after)?.[0] ?? '') : '';
  return { kind: 'value', prefix, start, end: caret + rest.length, context, label, operator };
}

/** Fills a slot, and moves the caret to where typing goes on. */
export function complete(query: string, slot: Slot, choice: string): { query: string; caret: number } {
  const [before, after] = [query.slice(0, slot.start), query.slice(slot.end)];
  const closing = after.includes('}') ? '' : '}';
  if (slot.kind === 'type') return { query: `${choice}${after || '{}'}`, caret: choice.length + 1 };
  if (slot.kind === 'label') {
    const hasOperator = /^\s*[=!]/.test(after);
    const head = `${before}${choice}${hasOperator ? '' : '="'}`;
    return { query: `${head}${hasOperator ? '' : '"'}${after}${closing}`, caret: head.length };
  }
  const value = slot.operator.includes('~') ? escapePattern(choice) : choice;
  const head = before + formatMatcher({ label: slot.label, operator: slot.operator, value });
  return { query: head + after + closing, caret: head.length };
}
