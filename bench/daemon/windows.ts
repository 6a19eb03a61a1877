import { randomUUID } from 'node:crypto';
import { type MadeUpSample, windowFile } from '../../test/host/made-up-run.ts';
import { mix, Zipf } from '../zipf.ts';

export const WINDOW_MS = 10_000;
const SAMPLES = 1000;
const STACKS = 200_000;
const FUNCTIONS = 20_000;
const DEPTH = 80;
const OWN_FRAMES = 5;
const TRUNKS = 20;
const REPEATED_WINDOWS = 20;
/** As long as a UUID. */
const NEW_NAME = '#'.repeat(36);

const zipf = new Zipf(STACKS);

function functionName(seed: number): string {
  const number = mix(seed, 0) % FUNCTIONS;
  return `com.example.shop.module${number % 97}.Component${number % 2003}.handleStep${number}`;
}

/** 1,000 samples of stacks that are 80 frames deep and differ in their last five, from 200,000 by Zipf's law. */
export function busyServiceWindow(): Uint8Array {
  const { ranks, counts } = zipf.tally(SAMPLES);
  const samples = ranks.map((rank, index): MadeUpSample => {
    const seedAt = (depth: number): number => (depth < DEPTH - OWN_FRAMES ? rank % TRUNKS : rank) * DEPTH + depth;
    const frames = Array.from({ length: DEPTH }, (_, depth) => functionName(seedAt(depth)));
    return { frames, count: counts[index], thread: `http-worker-${rank % 16}` };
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
