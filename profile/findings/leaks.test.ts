import { randomLcg, randomPoisson } from 'd3-random';
import { expect, test } from 'vitest';
import { MINUTE_MS } from '../time.ts';
import { type Leaks, leaksAmong, type Snapshot, steadyGrowths } from './leaks.ts';

const MB = 1 << 20;
const SAMPLE_BYTES = MB / 2;
const LIMIT_BYTES = 1000 * MB;
const STEP_MS = 15_000;

interface Site {
  /** Megabytes that it allocates in a minute, at a given minute. */
  pace(minute: number): number;
  lifeMinutes?: number;
}

interface Scene {
  oldEveryMinutes?: number;
  /** The heap is this full whatever the site does, and sampling began late. */
  flatHeapBytes?: number;
}

/** Checks after each step of 16 minutes, over the last 4 and over all. Returns the first leak. */
function firstLeak(site: Site, seed: number, scene: Scene = {}): (Leaks & { minute: number }) | undefined {
  const { oldEveryMinutes = 1, flatHeapBytes } = scene;
  const poisson = randomPoisson.source(randomLcg(seed / 1000));
  const born: number[] = [];
  const snapshots: Snapshot[] = [];
  for (let step = 0; step <= 64; step++) {
    const minute = (step * STEP_MS) / MINUTE_MS;
    born.push(...Array(poisson((site.pace(minute) * MB * STEP_MS) / MINUTE_MS / SAMPLE_BYTES)()).fill(minute));
    const oldAt = Math.floor(minute / oldEveryMinutes) * oldEveryMinutes;
    const held = born.filter((at) => at + (site.lifeMinutes ?? Number.POSITIVE_INFINITY) > oldAt);
    const confirmedBytes = held.filter((at) => at <= oldAt).length * SAMPLE_BYTES;
    const bytes = held.length * SAMPLE_BYTES;
    const last = {
      atMs: step * STEP_MS,
      byFunction: new Map([['f', { bytes, confirmedBytes, samples: held.length }]]),
    };
    snapshots.push(last);
    const afterGc = snapshots.map(({ atMs, byFunction }) => ({
      atMs,
      bytes: flatHeapBytes ?? 100 * MB + byFunction.get('f').bytes,
    }));
    for (const some of [snapshots.slice(-17), snapshots.filter((_, index) => (step - index) % 4 === 0)]) {
      const leaks = leaksAmong(steadyGrowths(some), last, { limitBytes: LIMIT_BYTES, afterGc }, !!flatHeapBytes);
      if (leaks) return { ...leaks, minute };
    }
  }
  return undefined;
}

const SEEDS = [1, 2, 3, 4, 5];

test.each([
  ['a fast leak', 100, 0, 3],
  ['a slower one', 15, 0, 9],
  ['one that begins later', 100, 6, 10],
])('%s is found, with its pace and the time left', (_name, pace, fromMinute, byMinute) => {
  for (const seed of SEEDS) {
    const { minute, growths, timeLeftMs } = firstLeak({ pace: (at) => (at > fromMinute ? pace : 0) }, seed);
    expect(minute).toBeLessThanOrEqual(byMinute);
    expect(Math.abs((growths[0].bytesPerMs * MINUTE_MS) / MB / pace - 1)).toBeLessThan(0.25);
    expect(Math.abs(timeLeftMs / MINUTE_MS / (900 / pace - (minute - fromMinute)) - 1)).toBeLessThan(0.35);
  }
});

test.each<[string, Site, Scene?]>([
  ['a cache that fills in a minute', { pace: (at) => (at <= 1 ? 300 : 0) }],
  ['a cache that warms ever more slowly', { pace: (at) => 150 * Math.exp(-at / 2) }],
  ['a cache that evicts once it is full', { pace: () => 200, lifeMinutes: 1 }],
  ['a small cache that fills for long', { pace: (at) => (at <= 10 ? 5 : 0) }],
  ['promoted garbage', { pace: () => 100, lifeMinutes: 0.25 }, { oldEveryMinutes: 5 }],
  ['growth that no old collection has met', { pace: () => 50 }, { oldEveryMinutes: 100 }],
  [
    'a full cache that is seen only as it is replaced',
    { pace: () => 40, lifeMinutes: 10 },
    { flatHeapBytes: 500 * MB },
  ],
])('%s is no leak', (_name, site, scene = {}) => {
  for (const seed of SEEDS) expect(firstLeak(site, seed, scene)).toBeUndefined();
});
