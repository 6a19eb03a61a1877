import { expect, test } from 'vitest';
import { matchesAll, parseQuery } from './selector.ts';

const labels = { service_name: 'checkout', version: '1.4.2', 'k8s.pod.name': 'a"b' };

test.each([
  ['cpu', true],
  [' CPU { } ', true],
  ['cpu{service_name="checkout"}', true],
  ["cpu{ service_name = 'checkout' , version != `2` , }", true],
  ['cpu{service_name="check"}', false],
  [String.raw`cpu{version=~"1\\.4.*"}`, true],
  [String.raw`cpu{version=~"1\.4\.\d"}`, true],
  ['cpu{version=~"1|4"}', false],
  ['cpu{version!~"1.*"}', false],
  ['cpu{region=""}', true],
  ['cpu{region!=""}', false],
  ['cpu{constructor=""}', true],
  [String.raw`cpu{"k8s.pod.name"="a\"b",k8s.pod.name="\u0061\"b"}`, true],
])('%s matches: %s', (query, expected) => {
  const { type, matchers } = parseQuery(query);
  expect([type, matchesAll(matchers, labels)]).toEqual(['cpu', expected]);
});

test.each(
  [
    ['', 'expected a profile type at its end'],
    ['{env="a"}', 'expected a profile type at'],
    ['cpu{env=prod}', 'expected a value in quotes at "prod}"'],
    ['cpu{env="a"', 'expected "," or "}" at its end'],
    ['cpu{env<"a"}', 'expected one of = != =~ !~'],
    ['cpu{env="a"} x', 'expected nothing more at "x"'],
    ['cpu{env=~"("}', 'The regular expression "(" is not valid'],
    [`cpu{env=~"${'a{1000}'.repeat(30)}"}`, 'too complex'],
    [`cpu{${'a="b",'.repeat(65)}}`, 'more than 64 matchers'],
    [`cpu{a="${'b'.repeat(20_000)}"}`, 'longer than 16384'],
  ].map(([query, cause]) => ({ query, cause })),
)('a bad query is refused: $cause', ({ query, cause }) => {
  expect(() => parseQuery(query)).toThrow(cause);
});

test('a pattern that would backtrack for ever gives its answer', () => {
  expect(matchesAll(parseQuery('cpu{env=~"(a+)+b"}').matchers, { env: 'a'.repeat(1000) })).toBe(false);
});
