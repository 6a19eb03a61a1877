import { create, toBinary } from '@bufbuild/protobuf';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { stackIds } from '../../../profile/stack-id.ts';
import { Outcome, StacksSchema, WindowSchema } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { NumberCache } from '../../../store/write/number-cache.ts';
import { IngestMetrics } from '../metrics.ts';
import { type Intake, PendingWindows } from './pending-windows.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const MAIN = { name: 'main', file: '', kind: 'java' } as const;
const settle = () => vi.advanceTimersByTimeAsync(1);

/** A stream to a store that knows no stack. */
function open(maxHeldBytes: number) {
  const intake = {
    writer: { expect: () => ({}), cache: new NumberCache(64) },
    queue: { write: async () => ({ outcome: 'stored' }) },
    metrics: new IngestMetrics(),
    log: { warn: () => {} },
    heldBytes: 0,
    heldBytesByService: new Map(),
    maxHeldBytes,
  } as Intake;
  const replies = [];
  const reply = ({ message }) => replies.push({ case: message.case, ...message.value });
  return { intake, windows: new PendingWindows(intake, null, reply, vi.fn()), replies };
}

function ticketed(schema, init) {
  return { ticket: init.ticket, bytes: Buffer.from(toBinary(schema, create(schema, init))) };
}

function windowOf(ticket: number, stackCount: number) {
  const stacks = Array.from({ length: stackCount }, (_, line) => [0, line]);
  const header = { ticket, runId: new Uint8Array(16), type: 'cpu', service: 'shop', period: 1n };
  return ticketed(WindowSchema, {
    ...header,
    stackIds: stackIds({ functions: [MAIN], stacks }),
    counts: stacks.map(() => 1),
  });
}

test('stacks may come one to a message', async () => {
  const { intake, windows, replies } = open(1 << 20);
  windows.onWindow(windowOf(1, 200));
  for (let position = 0; position < 200; position++) {
    const stacks = [{ position, frames: [0, position] }];
    windows.onStacks(ticketed(StacksSchema, { ticket: 1, functions: [{ name: 'main', kind: 1 }], stacks }));
  }
  await settle();
  expect(replies.at(-1)).toMatchObject({ case: 'ack', outcome: Outcome.STORED });
  expect(intake.heldBytes).toBe(0);
});

test.each([
  ['the stream ends', (windows) => windows.abandon()],
  ['a daemon stalls', () => vi.advanceTimersByTime(60_000)],
])('when %s with stacks owed, each window gets one Ack, and nothing is left', async (_, end) => {
  const { intake, windows, replies } = open(256 << 20);
  for (let ticket = 0; ticket < 4; ticket++) windows.onWindow(windowOf(ticket, 100));
  end(windows);
  await settle();
  expect(replies.filter((reply) => reply.case === 'ack').map(({ ticket, outcome }) => [ticket, outcome])).toEqual(
    [0, 1, 2, 3].map((ticket) => [ticket, Outcome.RETRY]),
  );
  expect([windows.count, intake.heldBytes, vi.getTimerCount()]).toEqual([0, 0, 0]);
});
