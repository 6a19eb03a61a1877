import { randomBytes } from 'node:crypto';
import { randomLcg, randomNormal, randomPoisson } from 'd3-random';
import { ProfileBuilder } from '../../profile/builder.ts';
import { importedFunction } from '../../profile/formats/frame-names.ts';
import type { Labels } from '../../profile/labels.ts';
import { BUILT_IN_UNITS } from '../../profile/model.ts';
import { stackIds } from '../../profile/stack-id.ts';
import type { Sql } from '../../store/database.ts';
import { idsOf, type NewWindow } from '../../store/write/new-window.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';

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
  /** Default: long ago. */
  runStartMs?: number;
}

const encodings = new Map<string, Pick<NewWindow, 'stackIds' | 'supplied'>>();

/** Thousands of windows have the same stacks, which are hashed once. */
function encodedStacks(stacks: string[]) {
  const key = stacks.join('\n');
  if (!encodings.has(key)) {
    const builder = new ProfileBuilder();
    for (const stack of stacks) {
      builder.add(
        stack.split(';').flatMap((frame) => [builder.functionIndex(importedFunction(frame)), 0]),
        1,
        PERIOD,
      );
    }
    const { functions } = builder.profile;
    encodings.set(key, {
      stackIds: idsOf(stackIds(builder.profile)),
      supplied: new Map(builder.profile.stacks.map((frames, position) => [position, { functions, frames }])),
    });
  }
  return encodings.get(key);
}

/** Stores the windows of made-up JVMs, each a few percent from its twins. */
export async function writeFleet(sql: Sql, fleet: Fleet): Promise<void> {
  const { service, labels = {}, name = labels.version, type = 'cpu', runStartMs = 1, program } = fleet;
  const source = randomLcg(
    [...`${service}${name}`].reduce((seed, letter) => seed * 31 + letter.charCodeAt(0), 7) % 2 ** 31,
  );
  const [normal, poisson] = [randomNormal.source(source)(), randomPoisson.source(source)];
  const windows: NewWindow[] = [];
  for (let jvm = 0; jvm < fleet.jvms; jvm++) {
    const runId = randomBytes(16);
    const quirks: Record<string, number> = {};
    for (let sequence = 0; sequence < fleet.windows; sequence++) {
      const stacks = typeof program === 'function' ? program(sequence, jvm) : program;
      if (!stacks) continue;
      const sampled = Object.entries(stacks).flatMap(([stack, mean]) => {
        quirks[stack] ??= Math.exp(0.03 * normal());
        const count = poisson(mean * quirks[stack])();
        return count > 0 ? [{ stack, count }] : [];
      });
      const counts = sampled.map(({ count }) => count);
      const weights = counts.map((count) => count * PERIOD);
      const startMs = fleet.fromMs + sequence * WINDOW_MS;
      windows.push({
        ...{ runId, sequence, type, unit: BUILT_IN_UNITS.get(type), counts, weights, period: PERIOD, runStartMs },
        ...{ startMs, fallbackStartMs: startMs, durationMs: WINDOW_MS, failedSamples: 0, droppedSamples: 0 },
        labels: { sampling_mode: 'async', ...labels, instance: `${name}-${jvm}` },
        ...encodedStacks(sampled.map(({ stack }) => stack)),
      });
    }
  }
  await new WindowWriter(sql, { series: 1e6, stacks: 1e6, functions: 1e6 }, 1 << 20).write(service, windows);
}
