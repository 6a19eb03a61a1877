import { expect, test } from 'vitest';
import { complete, slotAt } from './query-completion.ts';

/** `|` marks the caret. */
function completed(typed, choice) {
  const query = typed.replace('|', '');
  const result = complete(query, slotAt(query, typed.indexOf('|')), choice);
  return `${result.query.slice(0, result.caret)}|${result.query.slice(result.caret)}`;
}

test.each([
  ['c|', 'cpu', 'cpu{|}'],
  ['al|{env="a"}', 'alloc', 'alloc{|env="a"}'],
  ['cpu{ho|', 'host', 'cpu{host="|"}'],
  ['cpu{env="a,b", |}', 'host', 'cpu{env="a,b", host="|"}'],
  ['cpu{ho|st_x="a"}', 'host', 'cpu{host|="a"}'],
  ['cpu{host="w|"}', 'web-1', 'cpu{host="web-1"|}'],
  ['cpu{host="w|eb-2", env="a"}', 'web-1', 'cpu{host="web-1"|, env="a"}'],
  ['cpu{host="w|, env="a"}', 'web-1', 'cpu{host="web-1"|, env="a"}'],
  ['cpu{host!=|', 'a"b', 'cpu{host!="a\\"b"|}'],
  ['cpu{version=~"|', '1.4', 'cpu{version=~"1\\\\.4"|}'],
])('%s completes with %s', (typed, choice, expected) => {
  expect(completed(typed, choice)).toBe(expected);
});

test('values come from what the earlier matchers select', () => {
  const query = 'cpu{env="prod", host="we';
  expect(slotAt(query, query.length)).toMatchObject({
    kind: 'value',
    label: 'host',
    prefix: 'we',
    context: 'cpu{env="prod"}',
  });
});

test.each(['cpu{env="a"}', 'cpu{env="a"'])('nothing is offered after %s', (query) => {
  expect(slotAt(query, query.length)).toBeUndefined();
});
