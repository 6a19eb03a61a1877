import { DEFAULT_SETTINGS } from '../../cli/server-settings.ts';
import { chunksOf } from '../../profile/lists.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS, type TimeRange } from '../../profile/time.ts';
import { summarise, total } from '../../services/worker/jobs.ts';
import type { Sql } from '../../store/database.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { ensureService } from '../../store/services.ts';
import { idsOf, type NewWindow } from '../../store/write/new-window.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';
import { progress } from '../measures.ts';
import { type Jvm, jvmsOf } from './driver.ts';
import { framesOf, labelsOf, PERIOD_NANOS, type SyntheticService, WINDOW_MS } from './model.ts';
import { seedFunctions, seedStacks } from './seed.ts';

function windowOf({ service, index, runId }: Jvm<SyntheticService>, sequence: number, startMs: number): NewWindow {
  const { ranks, counts } = service.draw(true);
  const { profile, ids } = service.contentOf({ ranks, counts });
  const newest = ranks.length - 1;
  const frames = framesOf(ranks[newest]);
  const functions = frames.filter((_, i) => i % 2 === 0).map((functionIndex) => service.functionAt(functionIndex));
  return {
    ...{
      runId: Buffer.from(runId, 'hex'),
      sequence,
      type: 'cpu',
      unit: 'nanoseconds',
      labels: labelsOf(service, index),
    },
    ...{ runStartMs: 0, startMs, fallbackStartMs: startMs, durationMs: WINDOW_MS, period: PERIOD_NANOS },
    ...{ stackIds: idsOf(ids), counts, weights: profile.weights, failedSamples: 0, droppedSamples: 0 },
    supplied: new Map([[newest, { functions, frames: frames.map((value, i) => (i % 2 === 0 ? i / 2 : value)) }]]),
  };
}

/** Writes a service's windows through the store's writer, and has the worker's jobs summarise them. */
export async function seedWindows(
  sql: Sql,
  service: SyntheticService,
  jvmCount: number,
  { fromMs, toMs }: TimeRange,
): Promise<void> {
  progress(`seeding ${service.name}`);
  await seedStacks(sql, [service], fromMs);
  const { seriesQuota: series, stackQuota: stacks, functionQuota: functions } = DEFAULT_SETTINGS;
  const writer = new WindowWriter(sql, { series, stacks, functions }, 64 << 20);
  const jvms = jvmsOf(service, jvmCount);
  for (let sequence = 0; fromMs + sequence * WINDOW_MS < toMs; sequence++) {
    const startOf = ({ index }: Jvm): number =>
      fromMs + sequence * WINDOW_MS + Math.floor((index * WINDOW_MS) / jvmCount);
    for (const chunk of chunksOf(jvms, 500))
      await writer.write(
        service.name,
        chunk.map((jvm) => windowOf(jvm, sequence, startOf(jvm))),
      );
  }
  await sql`analyze`;
  progress('summarising');
  const { id } = await ensureService(sql, service.name);
  const stores = { sql, samples: new SampleReader(sql, DEFAULT_SETTINGS.workerCache) };
  await summarise(stores, id, Date.now());
  progress('totalling');
  await total(stores, id, Date.now());
}

/**
 * Gives each service 30 days of full-size summaries before `untilMs`: copies of the first service's real hour and of
 * one of its minutes. Every service gets its own function names. Only what the benchmark's ranges can read is stored.
 */
export async function seedSummaries(
  sql: Sql,
  [first, ...others]: SyntheticService[],
  realHourMs: number,
  untilMs: number,
): Promise<void> {
  progress('copying summaries');
  const source = await ensureService(sql, first.name);
  const copy = async (serviceId: number, spanMs: number, { fromMs, toMs }: TimeRange): Promise<void> => {
    await sql`
      insert into summaries
      select ${serviceId}, ${spanMs}, start, (select id from series_groups where service_id = ${serviceId}), 0,
        windows, samples, 0, 0, weight, tree, functions
      from summaries, generate_series(${fromMs}::bigint, ${toMs - 1}::bigint, ${spanMs}::bigint) start
      where service_id = ${source.id} and span_ms = ${Math.min(spanMs, HOUR_MS)} and start_ms = ${realHourMs}
      on conflict do nothing`;
  };
  const firstMs = floorTo(untilMs - 30 * DAY_MS, DAY_MS);
  await sql`update series_groups set first_ms = ${firstMs}, last_ms = ${untilMs}`;
  const serviceIds = [source.id];
  for (const service of others) {
    const id = await seedFunctions(sql, service);
    serviceIds.push(id);
    await sql`
      insert into series_groups (service_id, type, unit, labels, instance_labels, first_ms, last_ms)
      select ${id}, type, unit, labels, instance_labels, first_ms, last_ms from series_groups where service_id = ${source.id}`;
  }
  const hoursUntilMs = floorTo(untilMs, HOUR_MS);
  await sql`update summary_progress set hours_until_ms = ${hoursUntilMs}, days_until_ms = ${floorTo(untilMs, DAY_MS)}`;
  for (const id of serviceIds) {
    await copy(id, MINUTE_MS, { fromMs: hoursUntilMs, toMs: untilMs });
    await copy(id, HOUR_MS, { fromMs: hoursUntilMs - DAY_MS, toMs: hoursUntilMs });
  }
  await copy(source.id, HOUR_MS, { fromMs: firstMs, toMs: firstMs + DAY_MS });
  await copy(source.id, HOUR_MS, { fromMs: hoursUntilMs - 3 * DAY_MS, toMs: hoursUntilMs });
  await copy(source.id, DAY_MS, { fromMs: firstMs, toMs: floorTo(untilMs, DAY_MS) });
}
