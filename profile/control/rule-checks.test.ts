import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkedSettings, intervalAmount } from './rule-checks.ts';

const checked = (parts) => checkedSettings({ selector: '{}', types: [], intervals: {}, probes: [], ...parts });

test('spacing, letter case and repeats give the same rule', () => {
  const written = {
    selector: ' {env="prod"}\r\n',
    types: ['Wall', ' cpu', 'wall'],
    intervals: { CPU: '0.02 S', alloc: '1024KiB', lock: '50µs', exceptions: ' 010' },
    probes: [' a.B.* ', 'a.B.*', '“a.B.*”'],
  };
  expect(checked(written)).toEqual({
    selector: '{env="prod"}',
    types: ['cpu', 'wall'],
    intervals: { cpu: '20ms', alloc: '1m', lock: '50us', exceptions: '10' },
    probes: ['a.B.*'],
  });
});

test.each([
  [{}, /sets nothing/],
  [{ selector: 'cpu{env="prod"}' }, /selector .* expected "\{"/],
  [{ selector: '{env=~"("}' }, /regular expression/],
  [{ selector: `{env="${'x'.repeat(2048)}"}` }, /2048 characters/],
  [{ selector: '{env="\0"}' }, /control character/],
  [{ types: ['heap'] }, /"heap". Use cpu, wall/],
  [{ types: ['calls'] }, /give a probe/],
  [{ intervals: { cpu: '20' } }, /1ms to 1s/],
  [{ intervals: { cpu: '1m' } }, /1ms to 1s/],
  [{ intervals: { cpu: '999us' } }, /1ms to 1s/],
  [{ intervals: { cpu: '20ms\nsampling=off' } }, /1ms to 1s/],
  [{ intervals: { cpu: '20ms', CPU: '5ms' } }, /twice/],
  [{ intervals: { alloc: '10ms' } }, /1k to 1g/],
  [{ intervals: { exceptions: '10ms' } }, /1 to 1000000, in whole numbers/],
  [{ intervals: { exceptions: '0' } }, /1 to 1000000/],
  [{ probes: ['a.B.c”'] }, /it holds "”"/],
  [{ probes: ['a.B.c\nsampling=off'] }, /Cannot probe/],
  [{ probes: Array.from({ length: 17 }, (_, i) => `a.B.m${i}`) }, /takes 16/],
])('%j is refused with its cause', (parts, cause) => {
  expect(() => checked(parts)).toThrow(cause);
});

test('an interval keeps its length, and checking it again changes nothing', () => {
  const keepsLength = fc.property(fc.integer({ min: 1, max: 1_000_000 }), (micros) => {
    const rule = checked({ intervals: { lock: `${micros / 1000}ms` } });
    expect(intervalAmount('lock', rule.intervals.lock)).toBe(micros * 1000);
    expect(checkedSettings(rule)).toEqual(rule);
  });
  fc.assert(keepsLength, { seed: 1 });
});
