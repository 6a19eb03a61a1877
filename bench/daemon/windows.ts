import { randomUUID } from 'node:crypto';
import { type MadeUpSample, windowFile } from '../../test/host/made-up-run.ts';

export const WINDOW_MS = 10_000;
const SAMPLES = 1000;
const STACKS = 200_000;
const FUNCTIONS = 20_000;
const DEPTH = 80;
const OWN_FRAMES = 5;
const TRUNKS = 20;
const ZIPF_EXPONENT = 1.1;
const REPEATED_WINDOWS = 20;
/** As long as a UUID. */
const NEW_NAME = '#'.repeat(36);

function zipfRank(): number {
  const power = 1 - ZIPF_EXPONENT;
  return Math.floor((1 + Math.random() * (STACKS ** power - 1)) ** (1 / power));
}

function functionName(seed: number): string {
  const mixed = Math.imul(seed, 0x9e3779b1);
  const number = (Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 8) % FUNCTIONS;
  return `com.example.shop.module${number % 97}.Component${number % 2003}.handleStep${number}`;
}

/** 1,000 samples of stacks that are 80 frames deep and differ in their last five, from 200,000 by Zipf's law. */
export function busyServiceWindow(): Uint8Array {
  const counts = new Map<number, number>();
  for (let i = 0; i < SAMPLES; i++) {
    const rank = zipfRank();
    counts.set(rank, (counts.get(rank) ?? 0) + 1);
  }
  const samples = [...counts].map(([rank, count]): MadeUpSample => {
    const seedAt = (depth: number): number => (depth < DEPTH - OWN_FRAMES ? rank % TRUNKS : rank) * DEPTH + depth;
    const frames = Array.from({ length: DEPTH }, (_, depth) => functionName(seedAt(depth)));
    return { frames, count, thread: `http-worker-${rank % 16}` };
  });
  samples.push({ frames: [...samples[0].frames.slice(0, -1), NEW_NAME], count: 1 });
  return windowFile(samples, Date.now() - WINDOW_MS, [], WINDOW_MS);
}

/** Repeats a few such windows, each time with one stack that was never seen before. */
export function warmWindows(): () => Uint8Array {
  const windows = Array.from({ length: REPEATED_WINDOWS }, () => Buffer.from(busyServiceWindow()));
  let serial = 0;
  return () => {
    const window = Buffer.from(windows[serial++ % windows.length]);
    window.write(randomUUID(), window.indexOf(NEW_NAME));
    return window;
  };
}
