// Stores a recorded run as its daemon would have, with or without some of what the agent wrote.
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { readSpoolWindow } from '../../agent/host/spool/spool-window.ts';
import { type Batch, BatchStacks } from '../../profile/batch.ts';
import { chunksOf } from '../../profile/lists.ts';
import type { FunctionInfo, Stack } from '../../profile/model.ts';
import { REQUESTS_TYPE } from '../../profile/requests.ts';
import { ENDPOINT_TAG } from '../../profile/tags.ts';
import type { Sql } from '../../store/database.ts';
import { writeBatches } from '../../test/support/served.ts';

/** How a service may be set up, and the type that it then lacks. */
export const SETUPS = { 'all types': '', 'wall off': 'wall', 'no requests': REQUESTS_TYPE };
export type Setup = keyof typeof SETUPS;

export interface SpooledWindow {
  type: string;
  window: ReturnType<typeof readSpoolWindow>;
}

export function readSpool(spool: string): SpooledWindow[] {
  return readdirSync(spool, { recursive: true, encoding: 'utf8' })
    .filter((name) => /\/\d+\.\w+\.pprof$/.test(name))
    .map((name) => ({
      type: basename(name).split('.')[1],
      window: readSpoolWindow(readFileSync(join(spool, name)), { exactThreadNames: false, ownerUid: 0 }),
    }))
    .sort((a, b) => a.window.startMs - b.window.startMs);
}

export function batchOf({ type, window }: SpooledWindow, setup: Setup, shiftMs: number, runStartMs: number): Batch {
  const { profile, unit, durationMs, period, failedSamples, signals } = window;
  const whole = profile.counts.map((_, entry) => profile.stacks.at(entry) as Stack);
  const highest = Math.max(-1, ...whole.map((stack) => Math.max(...Array.from(stack).filter((_, at) => at % 2 === 0))));
  const functions = Array.from({ length: highest + 1 }, (_, index) => profile.functions.at(index) as FunctionInfo);
  const batchStacks = new BatchStacks();
  const stacks = batchStacks.addTable({ functions, stacks: whole });
  const kept = profile.tags.filter(({ tag }) => !tag.idBytes && (setup !== 'no requests' || tag !== ENDPOINT_TAG));
  const startMs = window.startMs + shiftMs;
  const { counts, weights } = profile;
  return {
    stacks: batchStacks,
    windows: [
      {
        type,
        unit,
        labels: { instance: 'shop', sampling_mode: 'async' },
        runStartMs,
        startMs,
        fallbackStartMs: startMs,
        durationMs,
        period,
        failedSamples,
        stacks,
        counts,
        weights,
        tags: [...batchStacks.liftTags(stacks), ...kept],
        signals,
      },
    ],
    receipts: [{ runId: randomBytes(16), type, from: 0, to: 1 }],
  };
}

export async function replay(
  sql: Sql,
  service: string,
  windows: SpooledWindow[],
  setup: Setup,
  shiftMs: number,
): Promise<void> {
  const runStartMs = windows[0].window.startMs + shiftMs;
  const batches = windows
    .filter(({ type }) => type !== SETUPS[setup])
    .map((one) => batchOf(one, setup, shiftMs, runStartMs));
  for (const some of chunksOf(batches, 1000)) await writeBatches(sql, service, some);
}
