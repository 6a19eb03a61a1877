import { randomBytes } from 'node:crypto';
import { randomLcg, randomNormal, randomPoisson } from 'd3-random';
import { type Batch, BatchStacks, TagColumnBuilder, type Window } from '../../profile/batch.ts';
import { importedFunction } from '../../profile/formats/frame-names.ts';
import type { Labels } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { fixedUnit } from '../../profile/profile-types.ts';
import { bucketOf, bucketStartNanos } from '../../profile/requests.ts';
import { ENDPOINT_TAG, SPAN_TAG, THREAD_STATE_TAG, TRACE_TAG } from '../../profile/tags.ts';
import type { Sql } from '../../store/database.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';

const PERIOD = 1e7;
const WINDOW_MS = 10_000;

/** Root first, parted by semicolons. A frame is a name, or `name:line`. */
export interface TaggedEntry {
  stack: string;
  weight: number;
  count: number;
  endpoint?: string;
  traceId?: string;
  state?: string;
}

export interface MadeRequest {
  endpoint: string;
  nanos: number;
  isFailed?: boolean;
  /** Set if its ids are kept, as those of a slow request. */
  traceId?: string;
}

type Header = Pick<Window, 'type' | 'startMs' | 'labels'>;

export function traceIdOf(number: number): string {
  return (Math.imul(number, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0').padStart(32, 'a');
}

export function taggedBatch(entries: TaggedEntry[], header: Header): Batch {
  const framesOf = ({ stack }: TaggedEntry): string[][] => stack.split(';').map((frame) => frame.split(/:(?=\d+$)/));
  const indexes = new Map(
    Array.from(new Set(entries.flatMap(framesOf).map(([name]) => name)), (name, index) => [name, index]),
  );
  const batchStacks = new BatchStacks();
  const stacks = batchStacks.addTable({
    functions: Array.from(indexes.keys(), (name) => importedFunction(name)),
    stacks: entries.map((entry) =>
      framesOf(entry).flatMap(([name, line]) => [indexes.get(name) ?? 0, Number(line ?? 0)]),
    ),
  });
  const tags = [ENDPOINT_TAG, TRACE_TAG, SPAN_TAG, THREAD_STATE_TAG].map(
    (tag) => new TagColumnBuilder(tag, entries.length),
  );
  for (const [entry, { endpoint, traceId, state }] of entries.entries()) {
    for (const [index, value] of [endpoint, traceId, traceId?.slice(-16), state].entries())
      tags[index].places[entry] = tags[index].placeOf(value);
  }
  const window = {
    ...header,
    unit: fixedUnit(header.type) ?? 'count',
    runStartMs: 1,
    fallbackStartMs: header.startMs,
    durationMs: WINDOW_MS,
    period: header.type === 'requests' ? 1 : PERIOD,
    failedSamples: 0,
    stacks,
    counts: entries.map(({ count }) => count),
    weights: entries.map(({ weight }) => weight),
    tags: tags.filter(({ values }) => values.length > 0),
  };
  return {
    stacks: batchStacks,
    windows: [window],
    receipts: [{ runId: randomBytes(16), type: header.type, from: 0, to: 1 }],
  };
}

/** As the agent writes them. Every kept request ends nine seconds into its window. */
export function requestEntries(requests: MadeRequest[]): TaggedEntry[] {
  return [...groupBy(requests, ({ endpoint }) => endpoint)].flatMap(([endpoint, own]) => {
    const counted = (stack: string, count: number): TaggedEntry[] =>
      count > 0 ? [{ stack, count, weight: count, endpoint }] : [];
    return [
      ...[...groupBy(own, ({ nanos }) => bucketOf(nanos))].flatMap(([bucket, { length }]) =>
        counted(`[${bucketStartNanos(bucket)}-${bucketStartNanos(bucket + 1)} ns]`, length),
      ),
      ...counted('[failed]', own.filter(({ isFailed }) => isFailed).length),
      { stack: '[duration]', count: 1, weight: sum(own.map(({ nanos }) => nanos)), endpoint },
      ...own.flatMap(({ nanos, isFailed, traceId }) =>
        traceId
          ? [
              { stack: isFailed ? '[kept slow failed]' : '[kept slow]', count: 1, weight: nanos, endpoint, traceId },
              { stack: '[kept end]', count: 1, weight: 9000, endpoint, traceId },
            ]
          : [],
      ),
    ];
  });
}

export async function writeBatches(sql: Sql, service: string, batches: Batch[]): Promise<void> {
  await new WindowWriter(sql, { series: 1e6, stacks: 1e6, functions: 1e6 }, 1 << 20).write(service, batches);
}

/** For each endpoint: its requests in a window, and each stack's samples for one request. `''` is work outside them. */
export type Load = Record<string, [requests: number, stacks: Record<string, number>]>;

export interface ServingFleet {
  service: string;
  labels: Labels;
  jvms: number;
  fromMs: number;
  windows: number;
  load: Load;
}

/** Stores the `cpu` and the requests of made-up JVMs, each a few percent from its twins. */
export function writeServingFleet(
  sql: Sql,
  { service, labels, jvms, fromMs, windows, load }: ServingFleet,
): Promise<void> {
  const name = Object.values(labels).join('-');
  const source = randomLcg(
    [...(service + name)].reduce((seed, letter) => (seed * 31 + letter.charCodeAt(0)) % 2 ** 31, 7),
  );
  const normal = randomNormal.source(source)();
  const poisson = (mean: number): number => randomPoisson.source(source)(mean)();
  const batches: Batch[] = [];
  for (let jvm = 0; jvm < jvms; jvm++) {
    const quirks: Record<string, number> = {};
    for (let window = 0; window < windows; window++) {
      const samples: TaggedEntry[] = [];
      const requests: MadeRequest[] = [];
      for (const [endpoint, [mean, stacks]] of Object.entries(load)) {
        const served = endpoint ? poisson(mean) : mean;
        if (endpoint) requests.push(...Array(served).fill({ endpoint, nanos: 5e6 }));
        for (const [stack, each] of Object.entries(stacks)) {
          quirks[stack] ??= Math.exp(0.03 * normal());
          const count = poisson(served * each * quirks[stack]);
          if (count > 0) samples.push({ stack, count, weight: count * PERIOD, endpoint: endpoint || undefined });
        }
      }
      const header = {
        startMs: fromMs + window * WINDOW_MS,
        labels: { sampling_mode: 'async', ...labels, instance: `${name}-${jvm}` },
      };
      batches.push(
        taggedBatch(samples, { ...header, type: 'cpu' }),
        taggedBatch(requestEntries(requests), { ...header, type: 'requests' }),
      );
    }
  }
  return writeBatches(sql, service, batches);
}

/**
 * Two JVMs of a shop. In each window `GET /cart` has 97 requests of 20 ms, and 3 that also wait 300 ms for a
 * connection, of which one fails. Those three keep their ids, `traceIdOf(1)` and up. `GET /ping` has 50 of 1 ms.
 */
export function writeSlowCart(sql: Sql, service: string, fromMs: number, windows: number): Promise<void> {
  const cart = 'GET /cart';
  const sampled = (stack: string, count: number, more: Partial<TaggedEntry>): TaggedEntry => ({
    stack,
    count,
    weight: count * PERIOD,
    ...more,
  });
  const batches = Array.from({ length: 2 * windows }, (_, index) => {
    const header = {
      startMs: fromMs + (index >> 1) * WINDOW_MS,
      labels: { sampling_mode: 'async', instance: `jvm-${index % 2}` },
    };
    const slow = [1, 2, 3].map((n) => ({
      endpoint: cart,
      nanos: 320e6 + index * 1000 + n,
      isFailed: n === 1,
      traceId: traceIdOf(3 * index + n),
    }));
    const usual = [
      ...Array(97).fill({ endpoint: cart, nanos: 20e6 }),
      ...Array(50).fill({ endpoint: 'GET /ping', nanos: 1e6 }),
    ];
    const cpu = [
      sampled('shop.Http.serve;shop.Cart.get:20;shop.Cart.price:31', 50, { endpoint: cart }),
      sampled('shop.Http.serve;shop.Ping.get', 5, { endpoint: 'GET /ping' }),
      sampled('shop.Timer.run', 10, {}),
    ];
    const wall = [
      sampled('shop.Http.serve;shop.Cart.get:20;shop.Cart.price:31', 194, { endpoint: cart }),
      ...slow.flatMap(({ traceId }) => [
        sampled('shop.Http.serve;shop.Cart.get:20;shop.Cart.price:31', 2, { endpoint: cart, traceId }),
        sampled(
          'shop.Http.serve;shop.Cart.get:18;shop.Stock.load:42;com.zaxxer.hikari.Pool.borrow:7;java.lang.Object.wait',
          30,
          { endpoint: cart, traceId },
        ),
      ]),
      sampled('shop.Http.accept', 5000, {}),
    ];
    const alloc = [{ stack: 'shop.Http.serve;shop.Cart.get:20', count: 2, weight: 100 * 4096, endpoint: cart }];
    const types = { cpu, wall, alloc, requests: requestEntries([...usual, ...slow]) };
    return Object.entries(types).map(([type, entries]) => taggedBatch(entries, { ...header, type }));
  });
  return writeBatches(sql, service, batches.flat());
}
