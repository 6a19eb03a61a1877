import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { StreamClient } from '../../agent/host/stream/client.ts';
import { Numberings } from '../../agent/host/stream/numberings.ts';
import type { OutgoingWindow, WindowSource } from '../../agent/host/stream/window.ts';
import { sum } from '../../profile/model.ts';
import { createLog } from '../../runtime/log.ts';
import type { TimelineAnswer } from '../../services/query/api/timeline-schema.ts';
import { waitUntil } from '../../test/support/process.ts';
import type { Server } from '../../test/support/server.ts';
import { labelsOf, type ServiceModel, WINDOW_MS, type WindowContent } from './model.ts';

const JVMS_A_HOST = 10;
const SHARED_NUMBER_SLOTS = 1 << 23;

type TimedWindow = OutgoingWindow & { readyMs: number; content: WindowContent };

export interface Jvm<Service extends ServiceModel = ServiceModel> {
  service: Service;
  index: number;
  runId: string;
  /** The next number of each type. */
  sequences: Record<string, number>;
}

export function jvmsOf<Service extends ServiceModel>(service: Service, count: number): Jvm<Service>[] {
  return Array.from({ length: count }, (_, index) => ({
    service,
    index,
    runId: randomBytes(16).toString('hex'),
    sequences: {},
  }));
}

export interface Phase {
  seconds: number;
  offered: number;
  /** From when each window acknowledged in the phase was due, so a generator that falls behind counts against it. */
  ackSeconds: number[];
  backlog: number;
}

/**
 * Plays a fleet through the daemon's own stream client, with a connection for each host. The hosts share one cache of
 * numbers, so a stack that the server has numbered for one is not sent again by the others, as it would be in a real fleet.
 */
export class FleetDriver {
  storedSamples = 0;
  private readonly storedWeights = new Map<string, number>();
  private unsettled = 0;
  private ackSeconds: number[] = [];
  /** A window is made only when it is first sent, so that a backlog costs the generator nothing. */
  private readonly hosts: { waiting: (() => TimedWindow)[]; client: StreamClient<TimedWindow> }[];

  constructor(server: string, jvmCount: number) {
    const numberings = new Numberings(SHARED_NUMBER_SLOTS);
    this.hosts = Array.from({ length: Math.ceil(jvmCount / JVMS_A_HOST) }, (_, index) => {
      const waiting: (() => TimedWindow)[] = [];
      const source: WindowSource<TimedWindow> = {
        take: () => waiting.shift()?.(),
        putBack: (window) => void waiting.unshift(() => ({ ...window, profile: window.content.profile })),
        settle: (window, { outcome, reason }) => {
          if (outcome === 'rejected' || outcome === 'needs-other-token') throw new Error(reason);
          this.unsettled--;
          const { type, profile } = window.content;
          this.storedSamples += sum(profile.counts);
          this.storedWeights.set(type, (this.storedWeights.get(type) ?? 0) + sum(profile.weights));
          this.ackSeconds.push((Date.now() - window.readyMs) / 1000);
        },
      };
      const name = `host-${index}`;
      return {
        waiting,
        client: new StreamClient({
          server,
          daemonId: name,
          hostName: name,
          log: createLog('silent'),
          source,
          numberings,
        }),
      };
    });
  }

  connected(): Promise<void> {
    return waitUntil('all streams to open', () => this.hosts.every(({ client }) => client.isConnected));
  }

  /** Hands a host a JVM's windows that ended at `readyMs`: the one given, or the next of each type. */
  send(hostIndex: number, { service, runId, index, sequences }: Jvm, readyMs: number, content?: WindowContent): void {
    const { waiting, client } = this.hosts[hostIndex % this.hosts.length];
    for (const type of content ? [content.type] : service.types) {
      const sequence = sequences[type] ?? 0;
      sequences[type] = sequence + 1;
      waiting.push(() => {
        const made = content ?? service.nextWindow(type);
        return {
          content: made,
          profile: made.profile,
          period: made.period,
          type,
          runId,
          sequence,
          service: service.name,
          labels: labelsOf(service, index),
          readyMs,
          runStartMs: 0,
          startMs: readyMs - WINDOW_MS,
          durationMs: WINDOW_MS,
          failedSamples: 0,
          droppedSamples: 0,
        };
      });
      this.unsettled++;
    }
    client.wake();
  }

  /** Each JVM sends a window every ten seconds, in a fixed order that mixes the services. */
  async play(jvms: Jvm[], seconds: number): Promise<Phase> {
    const order = jvms.toSorted((a, b) => (a.runId < b.runId ? -1 : 1));
    const startMs = Date.now();
    const offered = Math.round((seconds * 1000 * order.length) / WINDOW_MS);
    this.ackSeconds = [];
    for (let sent = 0; sent < offered; sent++) {
      const dueMs = startMs + Math.floor((sent * WINDOW_MS) / order.length);
      if (dueMs > Date.now()) await sleep(Math.max(10, dueMs - Date.now()));
      // A generator that has fallen behind must still hear the server.
      else if (sent % JVMS_A_HOST === 0) await nextTurn();
      this.send(sent % order.length, order[sent % order.length], Math.min(dueMs, Date.now()));
    }
    return { seconds: (Date.now() - startMs) / 1000, offered, ackSeconds: this.ackSeconds, backlog: this.unsettled };
  }

  settled(): Promise<void> {
    return waitUntil('all windows to be acknowledged', () => this.unsettled === 0, 600_000);
  }

  async checkStored(query: Server): Promise<void> {
    await this.settled();
    for (const [type, sent] of this.storedWeights) {
      const { total } = await query.get<TimelineAnswer>('timeline', { query: type, points: 1 });
      console.log(`Stored ${type} ${total === sent ? 'equals' : 'DIFFERS FROM'} what was sent: ${total} and ${sent}.`);
    }
  }

  async stop(): Promise<void> {
    await Promise.all(this.hosts.map(({ client }) => client.stop()));
  }
}
