import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { HOUR_MS } from '../../profile/time.ts';
import { views } from '../../services/query/views/index.ts';
import { Postgres } from '../support/postgres.ts';
import { Store } from './store.ts';

const postgres = await Postgres.start();
afterAll(() => postgres.stop());

test('the top of a table over services, found with no names, is the top of the whole table', async () => {
  const store = await Store.create(postgres);
  const startMs = Date.now() - HOUR_MS / 2;
  const frames = fc.array(fc.constantFrom(...'abcdefghijklmnop'), { minLength: 1, maxLength: 4 });
  const stack = fc.tuple(frames, fc.integer({ min: 1, max: 3 }));
  for (const [index, stacks] of fc.sample(fc.array(stack, { minLength: 5 }), { seed: 2, numRuns: 6 }).entries()) {
    const tagged = stacks.map(([names, weight]) => [['[thread: pool]', ...names], weight]);
    await store.write([{ service: `service${index % 3}`, labels: {}, startMs, stacks: tagged }]);
    if (index === 3) await store.work(Date.now());
  }
  const ask = (sort, limit) =>
    views.functions(store.reader(), { query: 'cpu', from: 'now-1h', to: 'now', sort, limit });
  const whole = await ask('name', 100);
  expect(whole.functionCount).toBeGreaterThan(10);

  for (const [by, then] of [
    ['self', 'total'],
    ['total', 'self'],
  ]) {
    const sorted = whole.functions.toSorted((a, b) => b[by] - a[by] || b[then] - a[then]);
    for (let limit = 1; limit <= 17; limit++) {
      const { total, functionCount } = whole;
      expect(await ask(by, limit)).toMatchObject({ total, functionCount, functions: sorted.slice(0, limit) });
    }
  }
  await store.sql.end();
});

test("a function's lines are those that its stacks give, however many share a callee or a tag", async () => {
  const store = await Store.create(postgres);
  const frames = fc.array(fc.constantFrom('f:1', 'f:2', 'f:3', 'g:1', 'h:2'), { minLength: 1, maxLength: 4 });
  const tagged = fc.tuple(frames, fc.subarray(['[class: String]'])).map((parts) => parts.flat());
  const stacks = fc.sample(fc.tuple(tagged, fc.integer({ min: 1, max: 9 })), { seed: 3, numRuns: 60 });
  await store.write([{ service: 'shop', labels: {}, startMs: Date.now() - HOUR_MS / 2, stacks }]);
  const weightWhere = (holds) => stacks.reduce((total, [names, weight]) => total + (holds(names) ? weight : 0), 0);
  const { lines } = await views.lines(store.reader(), { query: 'cpu', from: 'now-1h', to: 'now', name: 'f' });
  expect(lines).toEqual(
    [1, 2, 3].map((line) => ({
      line,
      self: weightWhere((names) => names.findLast((name) => !name.startsWith('[')) === `f:${line}`),
      total: weightWhere((names) => names.includes(`f:${line}`)),
    })),
  );
  await store.sql.end();
});
