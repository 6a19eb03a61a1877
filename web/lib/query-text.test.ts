import fc from 'fast-check';
import { expect, test } from 'vitest';
import { matchesAll, parseQuery } from '../../profile/selector.ts';
import { carriedToType, narrowed, requiredValue, withLabel } from './query-text.ts';

const value = fc.string({ unit: fc.constantFrom(...'ab"\'`\\{},=~ é\n\t') });

test('whatever a label holds, the server reads the value that the page wrote', () => {
  fc.assert(
    fc.property(value, value, value, (first, second, third) => {
      const edited = withLabel(withLabel(withLabel('cpu', 'host', third), 'env', second), 'host', first);
      const { matchers } = parseQuery(narrowed(edited, [['zone', third]]));
      expect(matchers).toHaveLength(3);
      expect(matchesAll(matchers, { host: first, env: second, zone: third })).toBe(true);
      expect(requiredValue(edited, 'host')).toBe(first);
    }),
    { seed: 1 },
  );
});

test('a change of type drops only the tags that the new type lacks', () => {
  expect(carriedToType('wall{host="a", thread_state="lock", endpoint="GET /"}', 'lock')).toBe(
    'lock{host="a", endpoint="GET /"}',
  );
  expect(carriedToType('wall{thread_state!="idle", age="days"}', 'live')).toBe('live{age="days"}');
});

test('editing one label leaves the others as written', () => {
  expect(withLabel('cpu{version=~"1\\.4", host!="a", "k8s.pod"=`p`}', 'host', undefined)).toBe(
    'cpu{version=~"1\\.4", "k8s.pod"=`p`}',
  );
});

test('the page reads a query as the server does, and skips what is half typed', () => {
  expect(requiredValue(String.raw`cpu{host="w\u0065b"}`, 'host')).toBe('web');
  expect(withLabel('cpu{"app-tier"="a"}', 'tier', 'b')).toBe('cpu{"app-tier"="a", tier="b"}');
  expect(withLabel('cpu{env=prod, host="a" zone="b", pod=', 'env', undefined)).toBe('cpu{host="a", zone="b"}');
});

test('a variable does not turn a broken query into a valid one', () => {
  expect(() => parseQuery(narrowed('cpu{env=prod}', [['host', 'a']]))).toThrow('a value in quotes');
  expect(narrowed('cpu{ }', [['host', 'a']])).toBe('cpu{host="a"}');
});
