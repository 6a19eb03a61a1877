import { expect, test } from 'vitest';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import type { Service } from '../../store/services.ts';
import { SLOW_JOB_INTERVALS } from './jobs.ts';
import { Schedule } from './schedule.ts';

const INTERVAL_MS = 30_000;
const startMs = Date.UTC(2026, 0, 20, 12, 10);
const atRound = (round: number): number => startMs + round * INTERVAL_MS;

function serviceOf(id: number, fields: Partial<Service> = {}): Service {
  const hourMs = floorTo(startMs, HOUR_MS);
  const times = { hoursUntilMs: hourMs, daysUntilMs: floorTo(startMs, DAY_MS), totalsHourlyUntilMs: hourMs - DAY_MS };
  const serials = { lastSerial: 0, summarisedSerial: 0, totalledSerial: 0 };
  return { id, firstMs: null, windowDays: 7, windowsFromMs: 0, ...times, ...serials, ...fields } as Service;
}

test('a large service is summarised each round, many small ones take turns, and idle ones have no job', () => {
  const services = Array.from({ length: 600 }, (_, id) => serviceOf(id));
  const schedule = new Schedule(INTERVAL_MS);
  schedule.next(services, atRound(0));
  const runs = { summarise: services.map(() => 0), total: services.map(() => 0) };
  for (let round = 1; round <= SLOW_JOB_INTERVALS; round++) {
    for (const service of services.slice(0, 500)) service.lastSerial += service.id === 0 ? 450 : 10;
    const { jobs, lagsMs } = schedule.next(services, atRound(round));
    expect(jobs.length).toBeLessThanOrEqual(52);
    expect(lagsMs).toEqual({ summarise: 0, total: 0, expire: 0 });
    for (const job of jobs) {
      if (job.name !== 'summarise' && job.name !== 'total') continue;
      runs[job.name][job.serviceId]++;
      const service = services[job.serviceId];
      service[job.name === 'total' ? 'totalledSerial' : 'summarisedSerial'] = service.lastSerial;
    }
  }
  expect(runs.total).toEqual(services.map(({ id }) => (id < 500 ? 1 : 0)));
  expect(runs.summarise).toEqual([SLOW_JOB_INTERVALS, ...runs.total.slice(1)]);
});

test('jobs that make no progress stay due, and the lag shows summaries, totals and retention', () => {
  const stuck = serviceOf(1, { lastSerial: 5, firstMs: startMs - 10 * DAY_MS });
  const schedule = new Schedule(INTERVAL_MS);
  schedule.next([stuck], atRound(0));
  const { jobs, lagsMs } = schedule.next([stuck], atRound(2));
  expect(jobs.map(({ name }) => name)).toEqual(['summarise', 'total']);
  expect(lagsMs).toEqual({ summarise: MINUTE_MS, total: MINUTE_MS, expire: 2 * DAY_MS + 11 * HOUR_MS + MINUTE_MS });

  const windowsFromMs = floorTo(startMs, DAY_MS) - 7 * DAY_MS + HOUR_MS;
  const mended = { ...stuck, summarisedSerial: 5, totalledSerial: 5, windowsFromMs };
  expect(schedule.next([mended], atRound(3))).toMatchObject({
    jobs: [],
    lagsMs: { summarise: 0, total: 0, expire: 0 },
  });
});
