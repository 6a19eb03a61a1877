import { quote, UserError } from '../../../profile/errors.ts';

const KEYS = ['service', 'command', 'user', 'pid', 'namespace', 'annotated'] as const;
type Key = (typeof KEYS)[number];

/** Conditions that must all hold. */
export type AttachRule = { key: Key; isNegated: boolean; pattern: string }[];

/** Parses `KEY=PATTERN,KEY!=PATTERN`. A pattern alone is one for the service, and `all` selects every JVM. */
export function parseAttachRule(text: string): AttachRule {
  if (text.trim().toLowerCase() === 'all') return [];
  return text.split(',').map((condition) => {
    const [, name = 'service', negation, pattern] = /^(?:([^=!]*)(!?)=)?(.*)$/s.exec(condition) ?? [];
    const key = KEYS.find((known) => known === name.trim().toLowerCase());
    if (key && pattern.trim() !== '' && !/^\s*[~="]/.test(pattern)) {
      return { key, isNegated: negation === '!', pattern: pattern.trim() };
    }
    throw new UserError(
      `The condition ${quote(condition)} is not valid. Write KEY=PATTERN or KEY!=PATTERN with no quotes, where KEY is one of ${KEYS.join(', ')}, and * in PATTERN stands for any text.`,
    );
  });
}

function matches(pattern: string, text: string): boolean {
  const [first, ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let position = first.length;
  for (const part of middle) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.length - last.length >= position && text.endsWith(last);
}

export function isSelected(rules: AttachRule[], jvm: Partial<Record<Key, string | number | boolean>>): boolean {
  return rules.some((rule) =>
    rule.every(({ key, isNegated, pattern }) => matches(pattern, String(jvm[key] ?? '')) !== isNegated),
  );
}
