import { randomUUID } from 'node:crypto';
import { StreamClient } from '../../agent/host/stream/client.ts';
import { StreamCredentials } from '../../agent/host/stream/credentials.ts';
import type { Numberings } from '../../agent/host/stream/numberings.ts';
import type { Delivery, OutgoingWindow, SentWindow, WindowSource } from '../../agent/host/stream/window.ts';
import { createLog } from '../../runtime/log.ts';
import { waitUntil } from '../support/process.ts';

type TakenWindow = OutgoingWindow & { original: OutgoingWindow };

/** The daemon's stream client, fed from memory. */
export class Host implements WindowSource<TakenWindow> {
  readonly client: StreamClient<TakenWindow>;
  readonly deliveries: Delivery[] = [];
  private readonly waiting: OutgoingWindow[] = [];
  private sent = 0;

  constructor(server: string, token?: string, numberings?: Numberings) {
    const identity = { daemonId: randomUUID(), hostName: 'test', credentials: new StreamCredentials({ token }) };
    this.client = new StreamClient({ server, ...identity, source: this, numberings, log: createLog('silent') });
    this.client.hurry();
  }

  send(...windows: OutgoingWindow[]): void {
    this.sent += windows.length;
    this.waiting.push(...windows);
    this.client.wake();
  }

  get unanswered(): number {
    return this.sent - this.deliveries.length;
  }

  delivered(): Promise<void> {
    return waitUntil('every window to be answered', () => this.unanswered === 0);
  }

  take(pausedRuns: ReadonlySet<string>): TakenWindow | undefined {
    const index = this.waiting.findIndex(({ runId }) => !pausedRuns.has(runId));
    const [original] = index < 0 ? [] : this.waiting.splice(index, 1);
    return original && { ...original, original };
  }

  settle(_window: SentWindow, delivery: Delivery): void {
    this.deliveries.push(delivery);
  }

  putBack({ original }: SentWindow<TakenWindow>): void {
    this.waiting.push(original);
  }
}

/** Sends windows from a host of their own, and waits until each is answered. */
export async function deliver(server: string, windows: OutgoingWindow[], token?: string): Promise<Host> {
  const host = new Host(server, token);
  host.send(...windows);
  await host.delivered().finally(() => host.client.stop());
  return host;
}
