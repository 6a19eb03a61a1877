import { expect, test } from 'vitest';
import { parseProbePattern } from '../../profile/control/probe-pattern.ts';
import { ALLOWED_PATTERNS, REFUSED_PATTERNS } from './patterns.ts';

test.each([...REFUSED_PATTERNS, [' ', 'empty'], ['a.b\nsampling=off', 'holds "\\n"']])(
  '%j is refused with its cause',
  (pattern, cause) => {
    expect(() => parseProbePattern(pattern)).toThrow(cause);
  },
);

test.each(ALLOWED_PATTERNS)('%s is a pattern, whatever space is around it', (pattern) => {
  expect(parseProbePattern(`\ufeff ${pattern}\r\n`)).toBe(pattern);
});
