import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { Numberings } from '../../agent/host/stream/numberings.ts';
import type { OutgoingWindow } from '../../agent/host/stream/window.ts';
import { ProfileBuilder } from '../../profile/builder.ts';
import { readPprof } from '../../profile/formats/pprof-read.ts';
import { classTag, threadTag } from '../../profile/model.ts';
import { DAY_MS, HOUR_MS } from '../../profile/time.ts';
import type { Server } from '../support/server.ts';
import { Host } from './host.ts';
import { PAST_HOUR_MS, PERIOD_NS, sendable, windowOf } from './windows.ts';

// So few names and lines that stacks repeat, share prefixes and end inside each other.
const frame = fc.tuple(fc.constantFrom('a', 'b', 'é'), fc.constantFrom(0, 70_000));
const entry = fc.record({
  frames: fc.array(frame, { minLength: 1, maxLength: 5 }),
  pool: fc.constantFrom('', 'io', 'main'),
  className: fc.constantFrom('', '', 'byte[]', 'io'),
  count: fc.integer({ min: 1, max: 300 }),
  oddWeight: fc.option(fc.integer({ min: 1, max: 2 ** 30 }), { freq: 2 }),
});
const window = fc.record({
  service: fc.nat(1),
  daysAgo: fc.constantFrom(0, 0, 0, 1),
  entries: fc.array(entry, { maxLength: 30, size: 'max' }),
});
const connection = fc.record({
  replica: fc.nat(1),
  /** The windows of a burst are in flight together. */
  bursts: fc.array(fc.array(window, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 4 }),
});

/** What one daemon sends for two services, with a cache of some size, over connections to either of two replicas. */
export const daemonLife = fc.record({
  cacheSlots: fc.constantFrom(4, 32, 4096),
  connections: fc.array(connection, { minLength: 2, maxLength: 4 }),
});

type ValueOf<Source> = Source extends fc.Arbitrary<infer Value> ? Value : never;
type Entry = ValueOf<typeof entry>;
/** By a stack's frames, lines and tags. */
type Weights = Record<string, number>;

function addWeight(weights: Weights, key: unknown[], weight: number): void {
  weights[JSON.stringify(key)] = (weights[JSON.stringify(key)] ?? 0) + weight;
}

function windowWith(service: string, entries: Entry[], startMs: number, type = 'cpu'): OutgoingWindow {
  const builder = new ProfileBuilder();
  for (const { frames, pool, className, count, oddWeight } of entries) {
    const code = frames.flatMap(([name, line]) => [
      builder.functionIndex({ name, file: 'A.java', kind: 'java' }),
      line,
    ]);
    const root = pool ? [builder.functionIndex(threadTag(pool)), 0] : [];
    const leaf = className ? [builder.functionIndex(classTag(className)), 0] : [];
    builder.add([...root, ...code, ...leaf], count, oddWeight ?? count * PERIOD_NS);
  }
  return { ...windowOf(service, {}, { startMs, type }), profile: sendable(builder.profile) };
}

/** Of another type, with so many frames that the server afterwards numbers only the stacks that repeat. */
export function dictionaryFiller(service: string): OutgoingWindow {
  const entries = Array.from({ length: 70 }, (_, line): Entry => {
    const frames = Array.from({ length: 4000 }, (): Entry['frames'][0] => ['a', line + 1]);
    return { frames, pool: '', className: '', count: 1, oddWeight: null };
  });
  return windowWith(service, entries, PAST_HOUR_MS, 'wall');
}

/** Returns the weights that were sent for each service. */
export async function play(
  life: ValueOf<typeof daemonLife>,
  services: string[],
  replicas: Server[],
): Promise<Weights[]> {
  const numberings = new Numberings(life.cacheSlots);
  const sent = services.map((): Weights => ({}));
  for (const { replica, bursts } of life.connections) {
    const host = new Host(replicas[replica].grpcAddress, undefined, numberings);
    for (const burst of bursts) {
      for (const { service, daysAgo, entries } of burst) {
        host.send(windowWith(services[service], entries, PAST_HOUR_MS - daysAgo * DAY_MS));
        for (const { frames, pool, className, count, oddWeight } of entries) {
          addWeight(sent[service], [frames, pool, className], oddWeight ?? count * PERIOD_NS);
        }
      }
      await host.delivered();
    }
    await host.client.stop();
  }
  return sent;
}

export async function storedWeights(server: Server, service: string): Promise<Weights> {
  const range = `from=${PAST_HOUR_MS - 2 * DAY_MS}&to=${PAST_HOUR_MS + HOUR_MS}`;
  const response = await server.fetch(`export?format=pprof&${range}&query=cpu{service_name="${service}"}`);
  const pprof = readPprof(gunzipSync(await response.arrayBuffer()));
  const weights: Weights = {};
  for (const { locations, labels, values } of pprof.samples()) {
    const frames = locations
      .map((index) => pprof.locations[index].lines[0])
      .map((one) => [one.function.name, one.line]);
    addWeight(
      weights,
      [frames.reverse(), labels.get('thread') ?? '', labels.get('class') ?? ''],
      values[values.length - 1],
    );
  }
  return weights;
}
