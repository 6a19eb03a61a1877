import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sum } from '../../../profile/model.ts';
import { LossList, MAX_LOSSES } from './loss-list.ts';

const owner = (run: number, services = 1) => ({
  runId: `run${run}`,
  type: 'cpu',
  service: `service${run % services}`,
  labels: { env: 'prod', instance: `jvm${run}` },
  runStartMs: 0,
});
const lost = (window: number, samples = 1) => ({
  cause: 'spool_full' as const,
  sequence: window,
  fromMs: window * 10_000,
  toMs: (window + 1) * 10_000,
  samples,
});

test('neighbours become one record, and no sample or time is lost', () => {
  const windows = fc.uniqueArray(fc.nat(30), { minLength: 1 }).map((all) => all.sort((a, b) => a - b));
  const property = fc.property(windows, (numbers) => {
    const list = new LossList([]);
    for (const number of numbers) list.add(owner(0), lost(number, number));
    expect(list.losses.map(({ sequence }) => sequence)).toEqual(numbers.filter((one) => !numbers.includes(one - 1)));
    expect(sum(list.losses.map(({ samples }) => samples))).toBe(sum(numbers));
    expect(sum(list.losses.map(({ fromMs, toMs }) => toMs - fromMs))).toBe(numbers.length * 10_000);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  ['of one run', () => owner(0), { service: 'service0', labels: { env: 'prod', instance: 'jvm0' } }],
  ['of one service', (run) => owner(run), { service: 'service0', labels: { env: 'prod' } }],
  ['of many services', (run) => owner(run, 1e6), { service: 'unknown-java', labels: { env: 'prod' } }],
])('a full list merges the oldest records %s, but none that the server may have', (_, ownerOf, merged) => {
  const list = new LossList([]);
  const count = 1.5 * MAX_LOSSES;
  for (let i = 0; i < count; i++) {
    list.add(ownerOf(i), lost(2 * i));
    if (i === 0 || i === 5) list.losses[i].wasSent = true;
  }
  const { losses } = list;
  expect(losses.length).toBeLessThanOrEqual(MAX_LOSSES);
  expect(sum(losses.map(({ samples }) => samples))).toBe(count);
  expect(losses.filter(({ wasSent }) => wasSent)).toMatchObject([lost(0), lost(10)]);
  expect({ service: losses[1].service, labels: losses[1].labels }).toEqual(merged);
  expect(losses.at(-1)).toMatchObject(lost(2 * (count - 1)));
});
