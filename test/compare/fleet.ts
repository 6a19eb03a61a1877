import { randomLcg, randomNormal, randomPoisson } from 'd3-random';
import type { Batch } from '../../profile/batch.ts';
import type { Labels } from '../../profile/labels.ts';
import { THREAD_STATE_TAG } from '../../profile/tags.ts';
import type { Sql } from '../../store/database.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';
import { batchOf } from '../support/batch.ts';
import type { Load } from '../support/served.ts';

/** Stacks, with their samples in each window. */
export type Program = Record<string, number>;

export const WINDOW_MS = 10_000;
const PERIOD = 1e7;
export const USUAL: Program = {
  'shop.Main.run;shop.Cart.price;shop.Tax.rate': 50,
  ...Object.fromEntries(
    [300, 200, 150, 120, 100, 79.8].map((samples, i) => [`shop.Main.run;shop.Rest.part${i}`, samples]),
  ),
  'shop.Main.run;shop.Rest.light': 0.2,
};
export const SLOWER: Program = { ...USUAL, 'shop.Main.run;shop.Cart.price;shop.Tax.rate': 250 };

/** A service that counts its requests. Each option multiplies an endpoint's traffic, or a function's cost. */
export function shopWith({ cart = 1, search = 1, json = 1, timer = 1 }): Load {
  const collector = { 'gc.Worker.run': 20 * cart + 10 * search };
  return {
    'GET /cart': [200 * cart, { 'shop.Cart.get;shop.Cart.price': 1.5, 'shop.Cart.get;shop.Json.write': 0.5 * json }],
    'GET /search': [50 * search, { 'shop.Search.get;shop.Index.scan': 3, 'shop.Search.get;shop.Json.write': 1 }],
    '': [1, { 'shop.Timer.run;shop.Cache.refresh': 60 * timer, ...collector }],
  };
}
export const SHOP = shopWith({});

export interface Fleet {
  service: string;
  labels?: Labels;
  /** The JVMs are this, then a number. Default: the version. */
  name?: string;
  jvms: number;
  fromMs: number;
  windows: number;
  /** A window with no program is not written. */
  program: Program | ((window: number, jvm: number) => Program | undefined);
  type?: string;
  /** With it, these stacks have the state `idle`, and the others `running`. */
  idle?: string[];
  /** Default: long ago. */
  runStartMs?: number;
  /** How far each stack's cost differs between JVMs. */
  spread?: number;
}

/** Stores the windows of made-up JVMs, each a few percent from its twins. */
export async function writeFleet(sql: Sql, fleet: Fleet): Promise<void> {
  const { service, labels = {}, name = labels.version, type = 'cpu', runStartMs = 1, program, idle } = fleet;
  const source = randomLcg(
    [...`${service}${name}`].reduce((seed, letter) => seed * 31 + letter.charCodeAt(0), 7) % 2 ** 31,
  );
  const [normal, poisson] = [randomNormal.source(source)(), randomPoisson.source(source)];
  const windows: Batch[] = [];
  for (let jvm = 0; jvm < fleet.jvms; jvm++) {
    const quirks: Record<string, number> = {};
    for (let sequence = 0; sequence < fleet.windows; sequence++) {
      const stacks = typeof program === 'function' ? program(sequence, jvm) : program;
      if (!stacks) continue;
      const sampled = Object.entries(stacks).flatMap(([stack, mean]) => {
        quirks[stack] ??= Math.exp((fleet.spread ?? 0.03) * normal());
        const count = poisson(mean * quirks[stack])();
        return count > 0 ? [{ stack, count }] : [];
      });
      const header = {
        type,
        runStartMs,
        startMs: fleet.fromMs + sequence * WINDOW_MS,
        labels: { sampling_mode: 'async', ...labels, instance: `${name}-${jvm}` },
        tags: idle && [
          {
            tag: THREAD_STATE_TAG,
            values: ['idle', 'running'],
            places: sampled.map(({ stack }) => (idle.includes(stack) ? 1 : 2)),
          },
        ],
      };
      windows.push(
        batchOf(
          sampled.map(({ stack, count }) => [stack.split(';'), count * PERIOD, count]),
          header,
        ),
      );
    }
  }
  await new WindowWriter(sql, { series: 1e6, stacks: 1e6, functions: 1e6 }, 1 << 20).write(service, windows);
}
