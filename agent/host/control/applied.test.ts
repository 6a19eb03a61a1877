import { expect, test } from 'vitest';
import { shortfalls } from './applied.ts';
import { planFor } from './jvm-plan.ts';

test('a probe that matches nothing says so, and is no refusal', () => {
  const plan = planFor([{ id: 7, types: [], intervals: {}, probes: ['a.B.*'], expiresMs: 1, fault: '' }], true);
  const applied = { types: [], problems: [], probes: [{ pattern: 'a.B.*', state: 'waiting', message: '' }] };
  expect(shortfalls(plan, applied)).toEqual([
    { ruleIds: [7], text: expect.stringContaining('a.B.* matches no loaded method'), isRefusal: false },
  ]);
});
