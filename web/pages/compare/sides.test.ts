import { expect, test } from 'vitest';
import { averageRateOf, distinctWarnings } from './sides.ts';

test("a side's average over its range has the warm-up in it, as the timeline's has", () => {
  expect(averageRateOf({ total: 480, warmUpWeight: 120, fromMs: 0, toMs: 600_000 })).toBe(1);
});

test.each([
  [['Lost.'], ['Lost.', 'Cut.'], ['Lost.', "The query's warnings hold for the base too.", 'Base: Cut.', 'Young.']],
  [['Lost.', 'Cut.'], ['Lost.'], ['Lost.', 'Cut.', 'Base: Lost.', 'Young.']],
  [[], ['Lost.'], ['Base: Lost.', 'Young.']],
])('with %j on the query and %j on the base, no warning is dropped', (query, base, expected) => {
  const warnings = [...base.map((text) => `Base: ${text}`), ...query.map((text) => `Query: ${text}`), 'Young.'];
  expect(distinctWarnings({ warnings, query: { warnings: query }, base: { warnings: base } })).toEqual(expected);
});
