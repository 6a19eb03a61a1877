import { expect, test } from 'vitest';
import { planFor } from './jvm-plan.ts';

const BLANK = { selector: '{}', matchers: [], types: [], intervals: {}, probes: [], expiresMs: 0, fault: '' };
const rules = (...parts) => parts.map((part, i) => ({ ...BLANK, id: i + 1, ...part }));
const linesOf = (plan) => plan.text.trim().split('\n').slice(1);

test('the last rule wins each setting, and only winners bring their expiry', () => {
  const overlapping = rules(
    { types: ['cpu'], intervals: { cpu: '50ms', alloc: '1m' } },
    { intervals: { cpu: '1ms' }, expiresMs: 100 },
    { types: ['cpu', 'wall'], intervals: { cpu: '5ms' }, expiresMs: 200 },
  );
  const lines = ['sampling=on', 'types=cpu+wall', 'interval=5ms', 'alloc-interval=1m', 'expires=200'];
  expect(linesOf(planFor(overlapping, false))).toEqual(lines);
});

test.each([
  [[['+wall']], 'types=+wall'],
  [
    [
      ['+wall', '-lock'],
      ['-alloc', '+lock'],
    ],
    'types=+wall-alloc+lock',
  ],
  [
    [
      ['cpu', 'alloc'],
      ['+wall', '-alloc'],
    ],
    'types=cpu+wall',
  ],
  [[['+wall'], ['lock']], 'types=lock'],
  [[['cpu'], ['-cpu']], expect.stringMatching(/^types=-cpu-wall(-\w+)+$/)],
])('the lists of types %j combine', (lists, line) => {
  expect(linesOf(planFor(rules(...lists.map((types) => ({ types }))), false))).toEqual(['sampling=on', line]);
});

test('probes add up to the limit, and each lasts as long as any rule wants it', () => {
  const many = Array.from({ length: 16 }, (_, i) => `a.C.m${i}`);
  const probing = rules(
    { probes: ['a.B.*'], expiresMs: 300 },
    { probes: ['a.B.*'], expiresMs: 100 },
    { probes: many, expiresMs: 200 },
  );
  const plan = planFor(probing, true);
  expect(linesOf(plan)).toEqual(['sampling=on', 'probe=300 a.B.*', ...many.slice(0, 15).map((m) => `probe=200 ${m}`)]);
  expect(plan.refusals).toMatchObject([{ ruleIds: [3], text: expect.stringContaining('16 probes') }]);
});
