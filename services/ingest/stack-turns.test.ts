import fc from 'fast-check';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { StackTurns, type Turn } from './stack-turns.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a cold service fills the room, and a warm one still gets its turns first', () => {
  const turns = new StackTurns(1000);
  const [first] = [turns.take('cold', 600), turns.take('cold', 600)];
  expect(turns.take('cold', 600)).toBeUndefined();
  const started: string[] = [];
  for (let i = 0; i < 3; i++) turns.wait('cold', () => started.push('cold'));
  expect(turns.take('warm', 20)).toBeDefined();
  expect(turns.take('warm', 1)).toBeUndefined();
  for (let i = 0; i < 2; i++) turns.wait('warm', () => started.push('warm'));

  first?.end();
  expect(started).toEqual(['warm', 'warm', 'cold']);
  expect(turns.waitingCount).toBe(2);
});

test('a stalled service that fills the room does not make a warm one send a window at a time', () => {
  const turns = new StackTurns(16_000);
  turns.take('stalled', 20_000);
  for (let i = 0; i < 100; i++) expect(turns.take('warm', 2)).toBeDefined();
});

test('a daemon that never sends its stacks holds up others only for a while', () => {
  const turns = new StackTurns(100);
  turns.take('shop', 500);
  const onTurn = vi.fn();
  turns.wait('shop', onTurn);
  vi.advanceTimersByTime(19_000);
  expect(onTurn).not.toHaveBeenCalled();
  vi.advanceTimersByTime(2000);
  expect(onTurn).toHaveBeenCalledOnce();
});

test('every window that waits gets its turn, whichever others end or leave', () => {
  const step = fc.record({
    service: fc.constantFrom('a', 'b', 'c'),
    stacks: fc.integer({ min: 1, max: 80 }),
    ends: fc.nat(30),
  });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60 }), (steps) => {
      const turns = new StackTurns(100);
      const open: { turn?: Turn; hasStarted: boolean }[] = [];
      for (const { service, stacks, ends } of steps) {
        const one = { turn: turns.take(service, stacks), hasStarted: false };
        one.hasStarted = one.turn !== undefined;
        one.turn ??= turns.wait(service, () => Object.assign(one, { hasStarted: true }));
        open.push(one);
        open.splice(ends, 1)[0]?.turn?.end();
      }
      while (open.length > 0) {
        const index = open.findIndex(({ hasStarted }) => hasStarted);
        expect(index).not.toBe(-1);
        open.splice(index, 1)[0].turn?.end();
      }
      expect(turns.waitingCount).toBe(0);
    }),
    { seed: 4 },
  );
});
