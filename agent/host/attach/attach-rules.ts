import { parseSwitch, unwrapped } from '../../../profile/control/settings.ts';
import { quote, UserError } from '../../../profile/errors.ts';

const KEYS = ['service', 'command', 'user', 'pid', 'namespace', 'annotated'] as const;
type Key = (typeof KEYS)[number];

/** Conditions that must all hold. */
export type AttachRule = { key: Key; isNegated: boolean; pattern: string }[];

/** Stray quotes, a regular expression or a second condition. Such a pattern matches nothing, so `!=` would exclude nothing. */
const NO_PATTERN = new RegExp(String.raw`^$|^[~=^]|^\.[*+]|["'“”„‘’\x60|]|[\s&](${KEYS.join('|')})\s*!?=`, 'i');

/** Parses `KEY=PATTERN,KEY!=PATTERN`. A pattern alone is one for the service, and `all` selects every JVM. */
export function parseAttachRule(text: string): AttachRule {
  if (unwrapped(text).toLowerCase() === 'all') return [];
  return unwrapped(text)
    .split(',')
    .map((condition) => {
      const [, name = 'service', negation, written] = /^(?:([^=!]*)(!?)=)?(.*)$/s.exec(unwrapped(condition)) ?? [];
      const key = KEYS.find((known) => known === name.trim().toLowerCase());
      const pattern = unwrapped(written);
      if (key && !NO_PATTERN.test(pattern)) {
        const isSwitch = key === 'annotated' && pattern !== '*';
        return { key, isNegated: negation === '!', pattern: isSwitch ? String(parseSwitch(pattern)) : pattern };
      }
      throw new UserError(
        `The condition ${quote(condition)} is not valid. Write KEY=PATTERN or KEY!=PATTERN, with commas between conditions. KEY is one of ${KEYS.join(', ')}. In PATTERN, * stands for any text; it is not a regular expression.`,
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
