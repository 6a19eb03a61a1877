import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readSpoolWindow } from '../../agent/host/spool/spool-window.ts';
import { addWindow } from '../../agent/host/spool/whole-spool.ts';
import { type Batch, BatchStacks } from '../../profile/batch.ts';
import { ProfileBuilder } from '../../profile/builder.ts';
import type { Labels } from '../../profile/labels.ts';
import { packagePath } from '../../runtime/package.ts';
import { CACHE } from '../../scripts/conda.ts';
import { compileFolder, folderOnce, startJvm } from '../../test/support/jvm.ts';

export const RECORDINGS = join(CACHE, 'compared-jvms');

/** The spool of a JVM for each count of rounds. They are recorded once, `lanes` at a time, and kept in the cache. */
export async function recordedSpools(rounds: number[], seconds: number, lanes = 2): Promise<string[]> {
  const classes = await compileFolder(packagePath('bench/compare/programs'));
  const spools: string[] = [];
  const waiting = rounds.entries();
  const lane = async (): Promise<void> => {
    for (const [pod, count] of waiting) {
      spools[pod] = await folderOnce(join(RECORDINGS, `${seconds}s-${count}-${pod}`), async (spool) => {
        const agent = `service=orders,spool=${spool},types=cpu,window=500ms,interval=4ms`;
        const command = ['Orders', String(seconds), String(count)];
        const jvm = await startJvm({ agent, classPath: [classes], jvmArgs: ['-Xmx64m'], command });
        if ((await jvm.exited) !== 0) throw new Error(`A JVM failed: ${jvm.stderr}`);
      });
    }
  };
  await Promise.all(Array.from({ length: lanes }, lane));
  return spools;
}

/** The windows of a spool's one JVM, as if it had started at `runStartMs` and were still running. */
export function replayed(spool: string, labels: Labels, runStartMs: number): Batch[] {
  const folder = join(spool, 'v1', readdirSync(join(spool, 'v1'))[0]);
  const settings = { exactThreadNames: false, ownerUid: process.geteuid?.() ?? 0 };
  const windows = readdirSync(folder)
    .filter((name) => name.endsWith('.cpu.pprof'))
    .map((name) => readSpoolWindow(readFileSync(join(folder, name)), settings));
  const shiftMs = runStartMs - Math.min(...windows.map(({ startMs }) => startMs));
  return windows.map(({ profile, unit, durationMs, period, failedSamples, ...window }): Batch => {
    const table = new BatchStacks();
    const builder = new ProfileBuilder();
    addWindow(builder, profile);
    const stacks = table.addTable(builder.profile);
    const { counts, weights } = builder.profile;
    const startMs = window.startMs + shiftMs;
    const header = { type: 'cpu', unit, labels, runStartMs, startMs, fallbackStartMs: startMs, durationMs, period };
    const entries = { stacks, counts, weights, tags: table.liftTags(stacks) };
    return {
      stacks: table,
      windows: [{ ...header, ...entries, failedSamples }],
      receipts: [{ runId: randomBytes(16), type: 'cpu', from: 0, to: 1 }],
    };
  });
}
