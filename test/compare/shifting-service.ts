// A made-up service whose JVMs have noisy traffic, a warm-up, queues and a heap that fills between collections.
import { randomLcg, randomNormal, randomPoisson } from 'd3-random';
import type { Batch } from '../../profile/batch.ts';
import type { Finding } from '../../profile/findings/findings.ts';
import type { SignalValues } from '../../profile/signals.ts';
import { DAY_MS, floorTo, MINUTE_MS } from '../../profile/time.ts';
import { find } from '../../services/worker/findings/find.ts';
import { summarise } from '../../services/worker/jobs.ts';
import { listFindings } from '../../store/compare/stored-findings.ts';
import type { Sql } from '../../store/database.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { findService } from '../../store/services.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';
import { batchOf } from '../support/batch.ts';

/** Each number multiplies what is usual. */
export interface Conditions {
  traffic?: number;
  /** The work of `shop.Tax.rate`: its CPU, its allocation, and the collections that follow. */
  tax?: number;
  /** The wait in `shop.Stock.ask`. */
  dependency?: number;
  /** Exceptions, of which there are almost none. */
  errors?: number;
  throttled?: number;
  heap?: number;
  /** The minute in which the JVM started. Default: long ago. */
  startMinute?: number;
  version?: string;
}

export type Scenario = (minute: number, jvm: number) => Conditions;

/** Nothing happens before this minute. */
export const ONSET = 70;
export const START_MS = floorTo(Date.now(), MINUTE_MS) - 240 * MINUTE_MS;
const JVMS = 4;
const MB = 1 << 20;

/** Conditions that hold from the onset on, for some minutes or for good. */
export function during(conditions: Conditions, minutes = Number.POSITIVE_INFINITY): Scenario {
  return (minute) => (minute >= ONSET && minute < ONSET + minutes ? conditions : {});
}

/** One JVM after another is replaced, three minutes apart. */
export function rollOut(conditions: Conditions): Scenario {
  return (minute, jvm) => (minute >= ONSET + 3 * jvm ? { ...conditions, startMinute: ONSET + 3 * jvm } : {});
}

/** By type: the weight of a sample, and each stack's samples in a minute. */
function programOf(conditions: Conditions, traffic: number, ageMinutes: number) {
  const { tax = 1, dependency = 1, errors = 1 } = conditions;
  const cold = Math.exp(-ageMinutes / 3);
  const parts = [600, 400, 300, 250, 200, 150].map((samples, i) => [
    `shop.Rest.part${i}`,
    samples * traffic * (1 + cold),
  ]);
  const cpu = { ...Object.fromEntries(parts), 'shop.Tax.rate': 300 * traffic * tax, 'shop.Timer.run': 150 };
  const waits = { 'shop.Stock.ask': 300 * traffic * dependency, 'shop.Pool.take': 60 * traffic ** 3 };
  return {
    cpu: [1e7, { ...cpu, 'jit.Compiler.run': 10 + 3000 * cold }],
    wall: [5e7, { ...waits, 'shop.Tax.rate': 60 * traffic * tax, 'shop.Rest.part0': 400 * traffic }],
    alloc: [
      4 * MB,
      { 'shop.Tax.rate': 300 * traffic * tax, 'shop.Rest.part0': 500 * traffic, 'shop.Rest.part1': 400 * traffic },
    ],
    lock: [1e7, { 'shop.Ledger.add': 200 * traffic ** 4 }],
    exceptions: [10, { 'shop.Price.parse': 2 * traffic * errors }],
  } as Record<string, [number, Record<string, number>]>;
}

function signalsOf(conditions: Conditions, traffic: number, ageMinutes: number, noise: () => number): SignalValues {
  const { tax = 1, throttled = 1, heap = 1 } = conditions;
  const use = Math.min(0.98, 0.4 * traffic);
  const settled = 1 - Math.exp(-ageMinutes / 10);
  const signals = {
    gc_pause: 0.6e9 * (traffic * (0.75 + tax / 4)) ** 1.5 * noise(),
    run_queue: ((12e9 * use ** 2) / (1 - use)) * noise(),
    throttled: 0.3e9 * traffic ** 5 * throttled * noise() ** 3,
    threads: 40 + 60 * traffic,
    heap_after_gc: (300 * heap * settled + 4 * (ageMinutes % 45)) * MB * noise() ** 0.3,
    loaded_classes: 4000 + 12_000 * settled,
  };
  return Object.fromEntries(Object.entries(signals).map(([name, value]) => [name, Math.round(value)]));
}

/** Stores a service's windows, and runs the worker's checks every five minutes from the onset on. */
export async function runScenario(
  sql: Sql,
  service: string,
  seed: number,
  minutes: number,
  scenario: Scenario,
): Promise<Finding[]> {
  const source = randomLcg(seed);
  const [normal, poisson] = [randomNormal.source(source)(), randomPoisson.source(source)];
  const noise = (spread = 0.15): number => Math.exp(spread * normal());
  const quirks: Record<string, number> = {};
  const writer = new WindowWriter(sql, { series: 1e6, stacks: 1e6, functions: 1e6 }, 1 << 20);
  const stores = { sql, samples: new SampleReader(sql, 1 << 24) };
  const pending: Batch[] = [];
  let drift = 0;
  for (let minute = 0; minute < minutes; minute++) {
    drift = 0.9 * drift + 0.05 * normal();
    for (let jvm = 0; jvm < JVMS; jvm++) {
      const conditions = scenario(minute, jvm);
      const { startMinute = -DAY_MS / MINUTE_MS - 7 * jvm, version = '1' } = conditions;
      const traffic = (conditions.traffic ?? 1) * Math.exp(drift) * noise(0.05);
      const instance = `${jvm} from ${startMinute}`;
      const header = {
        labels: { sampling_mode: 'async', version, instance },
        runStartMs: START_MS + startMinute * MINUTE_MS,
        startMs: START_MS + minute * MINUTE_MS,
        durationMs: MINUTE_MS,
      };
      for (const [type, [period, means]] of Object.entries(programOf(conditions, traffic, minute - startMinute))) {
        const stacks = Object.entries(means).map(([name, mean]): [string[], number, number] => {
          quirks[instance + type + name] ??= noise(0.05);
          const count = 1 + poisson(mean * quirks[instance + type + name] * noise(0.1))();
          return [['shop.Main.run', name], count * period, count];
        });
        const signals = type === 'cpu' ? signalsOf(conditions, traffic, minute - startMinute, noise) : undefined;
        pending.push(batchOf(stacks, { ...header, type, signals }));
      }
    }
    if (minute < ONSET || (minute + seed) % 5 !== 0) continue;
    const nowMs = START_MS + (minute + 1.5) * MINUTE_MS;
    await writer.write(service, pending.splice(0));
    const serviceId = (await findService(sql, service))?.id ?? 0;
    await summarise(stores, serviceId, nowMs);
    await find(stores, { serviceId, intervalMs: 30_000 }, nowMs);
  }
  return (await listFindings(sql, { service, fromMs: 0, toMs: Number.MAX_SAFE_INTEGER, limit: 100 })).findings;
}
