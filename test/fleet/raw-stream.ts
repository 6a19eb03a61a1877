import { EventEmitter, once } from 'node:events';
import type { StatusObject } from '@grpc/grpc-js';
import { onTestFinished } from 'vitest';
import { type Connection, openConnection } from '../../agent/host/stream/connection.ts';
import { type AccessFlags, StreamCredentials } from '../../agent/host/stream/credentials.ts';
import type { OutgoingWindow } from '../../agent/host/stream/window.ts';
import { type Ack, Outcome, type StreamResponse } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import type { RequestInit } from '../../proto/ingest-service.ts';
import { stacksMessages, windowMessage } from './windows.ts';

type Reply = StreamResponse['message'];
export type WindowMessage = ReturnType<typeof windowMessage>['message'];
export type StacksMessage = ReturnType<typeof stacksMessages> extends Generator<infer Message> ? Message : never;

export interface Answer {
  outcome: string;
  reason: string;
  retryAfterMs: number;
  /** How many stacks ingest asked for. */
  asked: number;
}

/** One stream that sends just what a test tells it to. It closes when that test ends. */
export class RawStream {
  readonly connection: Connection;
  readonly ended: Promise<StatusObject>;
  private readonly replies: Reply[] = [];
  private readonly arrivals = new EventEmitter().setMaxListeners(0);
  private lastTicket = 0;

  constructor(address: string, access?: AccessFlags) {
    this.connection = openConnection(address, new StreamCredentials(access));
    const { call, close } = this.connection;
    call
      .on('error', () => {})
      .on('data', ({ message }: StreamResponse) => {
        this.replies.push(message);
        this.arrivals.emit('reply');
      });
    this.ended = new Promise((resolve) => call.on('status', resolve));
    onTestFinished(close);
  }

  static async open(address: string, access?: AccessFlags, hello = {}): Promise<RawStream> {
    const stream = new RawStream(address, access);
    stream.write({ case: 'hello', value: { protocolVersion: 1, daemonId: 'raw', hostName: 'test', ...hello } });
    await stream.next((reply) => reply.case === 'welcome');
    return stream;
  }

  write(message: RequestInit['message']): void {
    this.connection.call.write({ message } as RequestInit);
  }

  /** Takes the first reply that matches, once there is one. */
  async next(matches: (reply: Reply) => boolean): Promise<Reply> {
    const signal = AbortSignal.timeout(60_000);
    while (!this.replies.some(matches)) await once(this.arrivals, 'reply', { signal });
    return this.replies.splice(this.replies.findIndex(matches), 1)[0];
  }

  /** Takes a window to its Ack. `changes` replaces fields of its message, and `beforeStacks` may alter or delay those. */
  async send(
    window: OutgoingWindow,
    changes: Partial<WindowMessage> = {},
    beforeStacks: (message: StacksMessage) => unknown = () => {},
  ): Promise<Answer & Pick<Ack, 'numbers' | 'isNumberingUnknown'>> {
    const ticket = ++this.lastTicket;
    const { message, order } = windowMessage(ticket, window);
    this.write({ case: 'window', value: { ...message, ...changes } as WindowMessage });
    for (let asked = 0; ; ) {
      const reply = await this.next(({ value }) => value !== undefined && 'ticket' in value && value.ticket === ticket);
      if (reply.case === 'ack') return { ...reply.value, outcome: Outcome[reply.value.outcome], asked };
      if (reply.case !== 'needStacks') continue;
      asked += reply.value.positions.length;
      for (const value of stacksMessages(reply.value, window, order)) {
        await beforeStacks(value);
        this.write({ case: 'stacks', value });
      }
    }
  }
}
