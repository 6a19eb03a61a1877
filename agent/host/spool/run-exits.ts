import { EXITS_TYPE, type ExitCause } from '../../../profile/exit-causes.ts';
import { SECOND_MS } from '../../../profile/time.ts';
import { HOST_OOM_KILLS, namesAsOomVictim } from '../discovery/oom-kills.ts';
import type { NodePods } from '../kubernetes/node-pods.ts';
import type { Ledger } from '../outbox/loss-ledger.ts';
import { isOfThisBoot } from './liveness.ts';
import type { RunRecord } from './records.ts';
import { lossOwnerOf } from './run-losses.ts';

/** The kubelet takes a few seconds to say why a container ended. */
const POD_STATUS_MS = 15 * SECOND_MS;
/** A large process is still seen for a while after the kernel has counted its kill. */
const DYING_MS = 5 * SECOND_MS;

/** Records why runs ended. The agent says so where it can; for a kill, only the kernel and Kubernetes can tell more. */
export class RunExits {
  private oomKills?: number;
  private oomKillSeenMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly runs: Record<string, RunRecord>,
    private readonly ledger: Ledger,
    private readonly pods?: Pick<NodePods, 'wasOomKilled'>,
    private readonly kernel = HOST_OOM_KILLS,
  ) {}

  /** Call it whenever runs are checked for life, so that a kill can be dated as closely as their ends. */
  watchKernel(): void {
    const count = this.kernel.count();
    if (count !== undefined && count > (this.oomKills ?? count)) this.oomKillSeenMs = Date.now();
    this.oomKills = count;
  }

  /** The cause of an end of which the agent said nothing. `seenAliveMs` is missing if this daemon never saw it live. */
  causeOfSilentEnd({ process }: RunRecord, seenAliveMs?: number): ExitCause {
    if (process.pid === 0) return 'unknown';
    if (!isOfThisBoot(process)) return 'host_restarted';
    this.watchKernel();
    const isSuspect = seenAliveMs !== undefined && this.oomKillSeenMs >= seenAliveMs - DYING_MS;
    const log = isSuspect || (seenAliveMs === undefined && this.oomKills) ? this.kernel.log() : undefined;
    if (log) return namesAsOomVictim(log, process) ? 'oom_killed' : 'killed';
    return isSuspect ? 'probably_oom_killed' : 'killed';
  }

  /** Hands the ledger the exits whose cause is settled. Returns whether there were any. */
  report(): boolean {
    let hasReported = false;
    for (const [runId, record] of Object.entries(this.runs)) {
      const exit = record.end?.unreported;
      if (!record.end || !exit) continue;
      const { atMs } = record.end;
      let { cause } = exit;
      if (this.pods && record.pod && ['killed', 'probably_oom_killed', 'unknown'].includes(cause)) {
        const time = { fromMs: record.lastSignMs, toMs: Math.min(exit.seenMs, atMs + record.windowMs) };
        if (this.pods.wasOomKilled(record.pod, time)) cause = 'oom_killed';
        else if (Date.now() - exit.seenMs < POD_STATUS_MS) continue;
      }
      const facts = { cause, sequence: 0, fromMs: atMs, toMs: atMs + 1, samples: 0 };
      this.ledger.record(lossOwnerOf(runId, record, EXITS_TYPE), facts);
      record.end.unreported = undefined;
      hasReported = true;
    }
    return hasReported;
  }
}
