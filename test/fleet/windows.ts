import { randomBytes } from 'node:crypto';
import type { OutgoingWindow, WindowHeader } from '../../agent/host/stream/window.ts';
import type { FunctionInfo, Profile } from '../../profile/model.ts';
import { stackIds, writeFunctionDigest } from '../../profile/stack-id.ts';
import { floorTo, HOUR_MS } from '../../profile/time.ts';

export const PERIOD_NS = 10_000_000;

/** The start of an hour that ended long enough ago to get a summary. */
export const PAST_HOUR_MS = floorTo(Date.now(), HOUR_MS) - 2 * HOUR_MS;

/** Samples by stack, each written root first as `a;b;c`. */
export type Samples = Record<string, number>;

export type TestWindow = OutgoingWindow & { profile: Profile };

export function newRunId(): string {
  return randomBytes(16).toString('hex');
}

export function sendable(profile: Profile): TestWindow['profile'] {
  return {
    ...profile,
    copyDigest: (index, target, offset) => writeFunctionDigest(profile.functions[index], target, offset),
  };
}

/** A CPU window of a JVM run of its own, unless `header` says otherwise. */
export function windowOf(service: string, samples: Samples, header: Partial<WindowHeader> = {}): TestWindow {
  const paths = Object.keys(samples).map((stack) => stack.split(';'));
  const indexes = new Map([...new Set(paths.flat())].map((name, index) => [name, index]));
  const functions = [...indexes.keys()].map(
    (name): FunctionInfo => ({ name, file: 'App.java', kind: name.startsWith('[thread: ') ? 'thread' : 'java' }),
  );
  const stacks = paths.map((path) => path.flatMap((name) => [indexes.get(name) ?? 0, 7]));
  const counts = Object.values(samples);
  const profile = sendable({ functions, stacks, counts, weights: counts.map((count) => count * PERIOD_NS) });
  const runId = header.runId ?? newRunId();
  return {
    ...{ service, runId, sequence: 0, type: 'cpu', runStartMs: 0, startMs: PAST_HOUR_MS, durationMs: 10_000 },
    ...{ period: PERIOD_NS, failedSamples: 0, droppedSamples: 0, profile, ids: stackIds(profile) },
    ...header,
    labels: { instance: runId, ...header.labels },
  };
}

/** One sample in each of `count` stacks, whose leaves start with `prefix`. */
export function distinctStacks(prefix: string, count: number): Samples {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`main;${prefix}${index}`, 1]));
}

/** Each function's self and total weight. */
export type Table = Record<string, [self: number, total: number]>;

/** The function table that these windows must give. */
export function tableOf(windows: TestWindow[]): Table {
  const table: Table = {};
  for (const { profile } of windows) {
    for (const [index, stack] of profile.stacks.entries()) {
      const names = Array.from(stack).flatMap((value, i) => (i % 2 === 0 ? profile.functions[value].name : []));
      for (const name of new Set(names)) {
        table[name] ??= [0, 0];
        table[name][1] += profile.weights[index];
        if (name === names.at(-1)) table[name][0] += profile.weights[index];
      }
    }
  }
  return table;
}
