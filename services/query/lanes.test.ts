import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Lanes, LIGHT_BYTES, LIGHT_SLOTS } from './lanes.ts';

/** Runs queries that prove heavy, and go on until `end` is called. */
function startHeavy(lanes: Lanes, count: number, bytes: number, steps = 0) {
  const state = { running: 0, mostRunning: 0, isEnded: false };
  const answers = Array.from({ length: count }, (_, index) =>
    lanes.run(async ({ hold, pause }) => {
      await pause(steps);
      hold(bytes);
      state.mostRunning = Math.max(state.mostRunning, ++state.running);
      while (!state.isEnded) await pause(1);
      state.running--;
      return index;
    }),
  );
  const end = () => {
    state.isEnded = true;
    return Promise.all(answers);
  };
  return { state, end };
}

test.each([
  ['memory', LIGHT_BYTES + 1, 0],
  ['steps', 0, 201],
])('a light query is answered while forty that are heavy in %s run two at a time', async (_, bytes, steps) => {
  const lanes = new Lanes(2);
  const { state, end } = startHeavy(lanes, 40, bytes, steps);
  const light = await lanes.run(async ({ hold, pause }) => {
    hold(LIGHT_BYTES);
    await pause(1);
    return 'answered';
  });
  expect(light).toBe('answered');
  await expect.poll(() => state.running).toBe(2);
  expect(await end()).toEqual([...Array(40).keys()]);
  expect(state.mostRunning).toBe(2);
});

test('a heavy query ends though a light one is under way all the while', async () => {
  const lanes = new Lanes(1);
  const heavy = lanes.run(async ({ hold, pause }) => {
    hold(LIGHT_BYTES + 1);
    for (const untilMs = performance.now() + 50; performance.now() < untilMs; ) await pause(1);
    return 'ended';
  });
  expect(await lanes.run(() => heavy)).toBe('ended');
});

test('a query that fails frees its slot, and its other reads take none afterwards', async () => {
  const lanes = new Lanes(1);
  for (let i = 0; i <= LIGHT_SLOTS; i++) {
    const failing = lanes.run(({ hold }) =>
      Promise.all([Promise.reject(new Error('failed')), setImmediate().then(() => hold(LIGHT_BYTES + 1))]),
    );
    await expect(failing).rejects.toThrow('failed');
  }
  await setImmediate();
  expect(await startHeavy(lanes, 2, LIGHT_BYTES + 1).end()).toEqual([0, 1]);
});

test("a heavy query waits while another thread's light one is under way", async () => {
  const shared = new Int32Array(new SharedArrayBuffer(4));
  const order = [];
  const light = new Lanes(1, { own: shared }).run(async () => {
    for (let turn = 0; turn < 5; turn++) await setImmediate();
    order.push('light');
  });
  await new Lanes(1, { others: shared }).run(async ({ hold, pause }) => {
    hold(LIGHT_BYTES + 1);
    await pause(1);
    order.push('heavy');
  });
  await light;
  expect(order).toEqual(['light', 'heavy']);
});
