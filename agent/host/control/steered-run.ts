import type { MessageInitShape } from '@bufbuild/protobuf';
import type { JvmControlSchema } from '../../../proto/gen/fleetflame/v1/control_pb.ts';
import { causeOf } from '../folder.ts';
import type { Run } from '../spool/run.ts';
import { type Applied, readApplied, shortfalls } from './applied.ts';
import type { Plan, Remark } from './jvm-plan.ts';
import { leaveOrders } from './orders.ts';

/** The exchange with one agent, through the files in its run's folder. */
export class SteeredRun {
  /** Of the rule book, when the plan was made. */
  edition = -1;
  /** Why its `control` cannot be written, or empty. */
  failure = '';
  applied?: Applied;
  private desired?: { plan: Plan; revision: number };
  private confirmed = { revision: 0, remarks: [] as Remark[] };
  private readAtMs?: number;

  constructor(private readonly run: Run) {}

  /** `revision` is the server's. */
  ask(plan: Plan, revision: number): void {
    this.desired = { plan, revision };
    this.write();
  }

  /** Reads the agent's answer. Unless thorough, it trusts the folder's time of change. */
  listen(isThorough: boolean): void {
    const { folder, record } = this.run;
    const { mtimeMs } = folder.stats();
    if (isThorough || mtimeMs !== this.readAtMs) this.applied = readApplied(folder) ?? this.applied;
    this.readAtMs = mtimeMs;
    const { applied, desired } = this;
    if (desired && desired.plan.revision === applied?.revision) {
      this.confirmed = {
        revision: desired.revision,
        remarks: [...desired.plan.refusals, ...shortfalls(desired.plan, applied)],
      };
    } else {
      if (applied?.revision === '') this.confirmed.revision = 0;
      if (isThorough) this.write();
    }
    if (!applied) return;
    record.isSamplingOff = !applied.sampling;
    // With no cpu windows, this file is the run's only sign of life.
    if (applied.types.includes('cpu')) return;
    record.lastSignMs = Math.max(record.lastSignMs, Math.min(applied.writtenMs, Date.now()));
  }

  report(): MessageInitShape<typeof JvmControlSchema> {
    return {
      obstacle: this.failure,
      revision: BigInt(this.confirmed.revision),
      samplingOff: this.applied?.sampling === false,
      types: this.applied?.types,
      remarks: this.confirmed.remarks,
    };
  }

  private write(): void {
    if (!this.desired) return;
    try {
      leaveOrders(this.run.folder, 'control', this.desired.plan.text);
      this.failure = '';
    } catch (error) {
      this.failure = `Its daemon cannot write to ${this.run.folder.shownPath}: ${causeOf(error)}`;
    }
  }
}
