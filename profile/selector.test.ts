import fc from 'fast-check';
import { RE2JS } from 're2js';
import { expect, onTestFinished, test, vi } from 'vitest';
import { estimatedProgramSize, matchesAll, parseQuery } from './selector.ts';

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
    [`cpu{${`env=~"${'a{1000}'.repeat(11)}",`.repeat(2)}}`, 'too complex, with those before it'],
    [`cpu{${'a="b",'.repeat(65)}}`, 'more than 64 matchers'],
    [`cpu{a="${'b'.repeat(20_000)}"}`, 'longer than 16384'],
  ].map(([query, cause]) => ({ query, cause })),
)('a bad query is refused: $cause', ({ query, cause }) => {
  expect(() => parseQuery(query)).toThrow(cause);
});

test.each([
  ['repeats', 'a{1000}'.repeat(180)],
  ['a repeated group', `(?:${'ab'.repeat(600)}){1000}`],
  ['a group that is repeated after flags', String.raw`(${'ab'.repeat(600)})(?i)\Q\E{1000}`],
  ['classes of Unicode', String.raw`\pL`.repeat(2000)],
  ['wide ranges in any case', `(?i)${'[B-\u{1e942}]'.repeat(200)}`],
])('a costly pattern is refused before it is compiled: %s', (_, pattern) => {
  const compile = vi.spyOn(RE2JS, 'compile');
  onTestFinished(() => compile.mockRestore());
  expect(() => parseQuery(`cpu{env=~\`${pattern}\`}`)).toThrow('too complex');
  expect(compile).not.toHaveBeenCalled();
});

test('a list of a thousand hosts is not too complex', () => {
  const hosts = Array.from({ length: 1000 }, (_, index) => `web-${index}[.]prod`);
  expect(matchesAll(parseQuery(`cpu{host=~"(?i)${hosts.join('|')}"}`).matchers, { host: 'Web-7.prod' })).toBe(true);
});

test('no pattern compiles to much more than its estimate', () => {
  const atom = fc.constantFrom(
    ...String.raw`a bc . \( \) [)] []a(] [[:alpha:])] \x{41} \Q)(\E \pL ^ | (?i)`.split(' '),
  );
  const repeat = fc.constantFrom('', '', '*', '+?', '?', '{9}', '{0,9}', '{3,}', '{2,5}?');
  const { sequence } = fc.letrec((tie) => ({
    group: fc.tuple(fc.constantFrom('(', '(?:', '(?i:'), tie('sequence')).map(([open, body]) => `${open}${body})`),
    sequence: fc
      .array(fc.tuple(fc.oneof({ maxDepth: 2 }, atom, tie('group')), repeat), { maxLength: 3 })
      .map((parts) => parts.flat().join('')),
  }));
  const sizeOf = (pattern) => {
    try {
      return RE2JS.compile(pattern).programSize();
    } catch {
      return fc.pre(false);
    }
  };
  fc.assert(
    fc.property(sequence, (pattern) => sizeOf(pattern) <= 2 * estimatedProgramSize(pattern) + 4),
    { seed: 1, numRuns: 300 },
  );
});

test('a pattern that would backtrack for ever gives its answer', () => {
  expect(matchesAll(parseQuery('cpu{env=~"(a+)+b"}').matchers, { env: 'a'.repeat(1000) })).toBe(false);
});
