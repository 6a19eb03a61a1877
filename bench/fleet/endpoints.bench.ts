import { randomLcg, randomLogNormal } from 'd3-random';
import { chunksOf } from '../../profile/lists.ts';
import { floorTo, HOUR_MS, MINUTE_MS, TEN_MINUTES_MS, WINDOW_MS } from '../../profile/time.ts';
import { summarise } from '../../services/worker/jobs.ts';
import {
  countRequests,
  countRequestsByJvm,
  requestMatchers,
  selectRequests,
} from '../../store/requests/count-requests.ts';
import { Store } from '../../test/server/store.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { requestEntries, taggedBatch, writeBatches } from '../../test/support/served.ts';
import type { BenchOptions } from '../main.ts';
import { percentile, printTable, verdict } from '../report.ts';

const ENDPOINTS = 20;
const REQUESTS_A_WINDOW = 2000;
/** Of each JVM, since its last instance totals. */
const NEWEST_WINDOWS = 12;
const RUNS = 5;

/**
 * Reads the requests of an hour of `--jvms` JVMs. Summaries and instance totals are as large for one window as for
 * sixty, so each JVM writes only one in each of the first five ten minutes, and then all of two minutes.
 */
export async function run({ quick, jvms = quick ? 50 : 1000 }: BenchOptions): Promise<void> {
  const postgres = await Postgres.start();
  const store = await Store.create(postgres);
  const fromMs = floorTo(Date.now(), TEN_MINUTES_MS) - HOUR_MS;
  const range = { fromMs, toMs: fromMs + HOUR_MS };
  const random = randomLcg(0.5);
  const duration = randomLogNormal.source(random)(Math.log(5e6), 0.7);
  const made = Array.from({ length: REQUESTS_A_WINDOW }, () => ({
    endpoint: `GET /${Math.floor(ENDPOINTS * random() ** 3)}`,
    nanos: Math.round(duration()),
  }));
  const batch = taggedBatch(requestEntries(made), { type: 'requests', startMs: fromMs, labels: {} });
  const write = async (count: number, startMsOf: (round: number, jvm: number) => number): Promise<void> => {
    for (const some of chunksOf([...Array(count * jvms).keys()], 1000)) {
      const batches = some.map((index) => {
        const [round, jvm] = [Math.floor(index / jvms), index % jvms];
        const header = { type: 'requests', startMs: startMsOf(round, jvm), labels: { instance: `jvm-${jvm}` } };
        return { ...batch, receipts: taggedBatch([], header).receipts, windows: [{ ...batch.windows[0], ...header }] };
      });
      await writeBatches(store.sql, 'shop', batches);
    }
  };
  await write(5, (round, jvm) => fromMs + round * TEN_MINUTES_MS + (jvm % 10) * MINUTE_MS);
  await store.work(range.toMs);
  await write(NEWEST_WINDOWS, (round) => fromMs + 5 * TEN_MINUTES_MS + round * WINDOW_MS);
  await store.work(range.toMs, [summarise]);

  const scopeOf = () =>
    selectRequests(store.reader(), requestMatchers('cpu'), range, { needs: { groups: 'instance-totals' } });
  const reads = {
    'By endpoint and minute, with histograms': async () => countRequests(store.reader(), await scopeOf(), MINUTE_MS),
    'By endpoint, JVM and ten minutes': async () => countRequestsByJvm(store.reader(), await scopeOf()),
  };
  const rows: (string | number)[][] = [];
  for (const [name, read] of Object.entries(reads)) {
    const timesMs: number[] = [];
    for (let attempt = 0; attempt < RUNS; attempt++) {
      const startMs = performance.now();
      await read();
      timesMs.push(performance.now() - startMs);
    }
    const medianMs = Math.round(percentile(timesMs, 0.5));
    rows.push([name, Math.round(timesMs[0]), medianMs, verdict(medianMs <= 1000)]);
  }
  printTable([`An hour of ${jvms} JVMs`, 'First, ms', 'Median, ms', 'Within 1 s'], rows);

  const [bytes] = await store.sql<Record<string, number>[]>`
    select (select sum(length(entries))::float / ${jvms * (5 + NEWEST_WINDOWS)} from segments) as "A window",
      (select avg(length(functions))::float from summaries where span_ms = ${MINUTE_MS}) as "A minute's summary",
      (select avg(length(functions))::float from instance_totals) as "One JVM's ten minutes"`;
  printTable(
    [`${ENDPOINTS} endpoints, ${REQUESTS_A_WINDOW} requests a window, no ids`, 'Bytes'],
    Object.entries(bytes).map(([name, count]) => [name, Math.round(count)]),
  );
  await store.sql.end();
  await postgres.stop();
}
