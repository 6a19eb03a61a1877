import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../runtime/package.ts';
import { type MadeUpSample, windowFile } from '../../test/host/made-up-run.ts';
import { startJvm } from '../../test/support/jvm.ts';
import { temporaryFolder } from '../../test/support/process.ts';

export const WINDOW_MS = 10_000;
const SAMPLES = 1000;
const STACKS = 200_000;
const FUNCTIONS = 20_000;
const DEPTH = 80;
const OWN_FRAMES = 5;
const TRUNKS = 20;
const ZIPF_EXPONENT = 1.1;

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
  return windowFile(samples, Date.now() - WINDOW_MS, [], WINDOW_MS);
}

/** The first window that the agent writes for javac, whose stacks seldom repeat. */
export async function recordJavacWindow(seconds: number): Promise<Uint8Array> {
  const spool = temporaryFolder();
  const command = ['Compile', String(seconds), packagePath('test/workloads')];
  const jvm = await startJvm({ command, agent: `spool=${spool},window=${WINDOW_MS}ms` });
  if ((await jvm.exited) !== 0) throw new Error(`javac failed: ${jvm.stderr}`);
  const [run] = readdirSync(join(spool, 'v1'));
  return readFileSync(join(spool, 'v1', run, '00000000.cpu.pprof'));
}
