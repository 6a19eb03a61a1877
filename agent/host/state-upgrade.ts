import { attempt } from './folder.ts';
import type { LedgerState } from './outbox/loss-ledger.ts';
import type { Outbox } from './outbox/outbox.ts';
import type { RunRecord } from './spool/records.ts';
import { lossOwnerOf } from './spool/run-losses.ts';

/** What the ledger of release 0.1.0 has besides: losses that later windows were to report, or do. */
interface CarriedLosses {
  losses: Record<string, { unreported?: number; unreportedOfOthers?: Record<string, number> }>;
  /** By file name. */
  carried?: Record<string, number>;
}

/** Takes over the state folder of release 0.1.0, and changes nothing in a later one. Call it before a window is sent. */
export function upgradeState(outbox: Outbox, runs: Record<string, RunRecord>): void {
  for (const run of Object.values(runs)) {
    const { instance, version, startMs } = run.description;
    run.labels ??= { ...run.pod?.labels, ...(version && { version }), instance };
    run.agentStartMs ??= startMs;
    run.lastEndsMs ??= Object.fromEntries(Object.keys(run.lastSequences).map((type) => [type, run.lastWindowMs]));
    run.reportedDrops ??= {};
    run.gaps ??= {};
  }
  const state: LedgerState & CarriedLosses = outbox.ledger.state;
  // The server may have these windows already, so they go on saying what they said.
  for (const [fileName, samples] of Object.entries(state.carried ?? {})) {
    attempt(() => outbox.windows.addDropsTo(fileName, samples));
  }
  delete state.carried;
  for (const [runId, losses] of Object.entries(state.losses)) {
    for (const [type, samples] of Object.entries({ cpu: losses.unreported, ...losses.unreportedOfOthers })) {
      if (!samples) continue;
      // Their time was not kept, but they were older than the windows that are left.
      const oldest = outbox.windows.oldestOf(runId);
      const owner = oldest
        ? { ...oldest, type, unit: undefined }
        : runs[runId] && lossOwnerOf(runId, runs[runId], type);
      if (!owner) continue;
      const toMs = oldest?.startMs ?? runs[runId].lastWindowMs;
      const fromMs = Math.min(owner.runStartMs || toMs, toMs - 1);
      outbox.ledger.record(owner, { cause: 'unreported', sequence: 0, fromMs, toMs, samples });
    }
    delete losses.unreported;
    delete losses.unreportedOfOthers;
  }
}
