import { setTimeout as sleep } from 'node:timers/promises';
import type { MessageInitShape } from '@bufbuild/protobuf';
import type { ServiceLimit } from '../../../profile/access.ts';
import { messageOf } from '../../../profile/errors.ts';
import type { ControlSchema } from '../../../proto/gen/fleetflame/v1/control_pb.ts';
import type { Log } from '../../../runtime/log.ts';
import { type ControlState, pollRevision, readControl } from '../../../store/control/stored-rules.ts';
import type { Sql } from '../../../store/database.ts';
import { controlWithin } from './limited-daemon.ts';

type ControlInit = MessageInitShape<typeof ControlSchema>;

/** Returns false if it cannot take the message now. It is then offered the latest after the next poll. */
type Receiver = (control: ControlInit) => boolean;

const POLL_MS = 1000;
/** A daemon that has just connected waits at most this long for a poll. */
const TICK_MS = 100;

function controlMessage({ revision, rules, stops }: ControlState, nowMs: number): ControlInit {
  return {
    revision: BigInt(revision),
    rules: rules.map(({ id, selector, types, intervals, probes, expiresMs }) => {
      const expiresInMs = BigInt(expiresMs === null ? 0 : Math.max(1, expiresMs - nowMs));
      return { id, selector, types, intervals, probes, expiresInMs };
    }),
    stoppedServices: stops.map(({ service }) => service),
  };
}

/** Passes rules and stops on to all of a process's streams. It polls, since LISTEN does not work behind PgBouncer. */
export class ControlFeed {
  private static readonly feeds = new WeakMap<Sql, ControlFeed>();
  /** Each with its token's limit, and the revision that it has. */
  private readonly receivers = new Map<Receiver, { limit: ServiceLimit; revision?: number }>();
  private state?: ControlState;
  private isPolling = false;
  private hasNewcomer = false;
  private hasFailed = false;

  private constructor(
    private readonly sql: Sql,
    private readonly log: Log,
  ) {}

  /** The one feed of a pool. */
  static of(sql: Sql, log: Log): ControlFeed {
    const feed = ControlFeed.feeds.get(sql) ?? new ControlFeed(sql, log);
    ControlFeed.feeds.set(sql, feed);
    return feed;
  }

  /** Returns the way to leave. */
  join(limit: ServiceLimit, receiver: Receiver): () => void {
    this.receivers.set(receiver, { limit });
    this.hasNewcomer = true;
    if (!this.isPolling) void this.pollWhileWanted();
    return () => void this.receivers.delete(receiver);
  }

  private async pollWhileWanted(): Promise<void> {
    this.isPolling = true;
    for (let dueMs = 0; this.receivers.size > 0; await sleep(TICK_MS, undefined, { ref: false })) {
      if (!this.hasNewcomer && performance.now() < dueMs) continue;
      this.hasNewcomer = false;
      dueMs = performance.now() + POLL_MS;
      try {
        await this.poll();
        this.hasFailed = false;
      } catch (error) {
        if (!this.hasFailed) this.log.warn({ cause: messageOf(error) }, 'rules cannot be read; daemons keep their own');
        this.hasFailed = true;
      }
    }
    this.isPolling = false;
  }

  private async poll(): Promise<void> {
    // Only those that joined before the poll began: a replica that lags must not undo what another has told a daemon.
    const waiting = [...this.receivers.keys()];
    const { revision, nowMs } = await pollRevision(this.sql);
    if (this.state?.revision !== revision) this.state = await readControl(this.sql);
    const { state } = this;
    // The daemons of one token share its list of services, and so one message.
    const messages = new Map<ServiceLimit, ControlInit>();
    for (const receiver of waiting) {
      const joined = this.receivers.get(receiver);
      if (!joined || joined.revision === state.revision) continue;
      const { limit } = joined;
      const message = messages.get(limit) ?? controlMessage(limit ? controlWithin(limit, state) : state, nowMs);
      messages.set(limit, message);
      if (receiver(message)) joined.revision = state.revision;
    }
  }
}
