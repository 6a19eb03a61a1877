import { deflateRawSync } from 'node:zlib';
import { create, toBinary } from '@bufbuild/protobuf';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { functionDigests, stackIds } from '../../profile/stack-id.ts';
import { Outcome, StacksSchema, WindowSchema } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { STREAM_METHOD } from '../../proto/ingest-service.ts';
import { KnownFunctions } from '../../store/write/known-functions.ts';
import type { NewWindow } from '../../store/write/new-window.ts';
import { Flights, type Intake } from './flights.ts';
import { IngestMetrics } from './metrics.ts';
import { readRequest } from './read-request.ts';
import type { ReceivedStacks } from './read-stacks.ts';
import { StackTurns } from './stack-turns.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const MAIN = { name: 'main', file: '', kind: 'java' } as const;
const known = new KnownFunctions();
const settle = () => vi.advanceTimersByTimeAsync(1);

/** A stream to a store that knows no stack. */
function open(maxHeldBytes: number, maxStacks: number) {
  const write = async (_: string, { stackIds: ids, supplied }: NewWindow) => {
    const positions = [...ids.keys()].filter((position) => !supplied.has(position));
    return positions.length > 0 ? { outcome: 'needs-stacks', positions } : { outcome: 'stored', startMs: 0 };
  };
  const intake = {
    writer: { likelyNew: () => [], findFunctions: (_, digests) => known.find(1, digests) },
    ...{ queue: { write }, metrics: new IngestMetrics(), log: { warn: () => {} }, lastFailureLogMs: 0 },
    ...{ heldBytes: 0, heldBytesByService: new Map(), maxHeldBytes, turns: new StackTurns(maxStacks) },
  } as Intake;
  const replies = [];
  const flights = new Flights(
    intake,
    null,
    ({ message }) => replies.push({ case: message.case, ...message.value }),
    vi.fn(),
  );
  return { intake, flights, replies };
}

function windowOf(ticket: number, stackCount: number) {
  const stacks = Array.from({ length: stackCount }, (_, line) => [0, line]);
  return create(WindowSchema, {
    ...{ ticket, runId: new Uint8Array(16), type: 'cpu', service: 'shop', period: 1n },
    stackIds: stackIds({ functions: [MAIN], stacks }),
    counts: stacks.map(() => 1),
  });
}

function encoded(ticket: number, positions: number[], table: object = { functions: [{ name: 'main', kind: 1 }] }) {
  const stacks = positions.map((position) => ({ position, frames: [0, position] }));
  return toBinary(StacksSchema, create(StacksSchema, { ticket, ...table, stacks }));
}

function received(...parts: Uint8Array[]) {
  const value = deflateRawSync(Buffer.concat(parts));
  const bytes = STREAM_METHOD.requestSerialize({ message: { case: 'deflatedStacks', value } });
  return readRequest(bytes).message.value as ReceivedStacks;
}

test.each([
  ['functions', '1200'],
  ['stacks', '1a00'],
])('millions of empty %s are refused before they are decoded', async (_, entry) => {
  const { intake, flights, replies } = open(256 << 20, 1000);
  flights.onWindow(windowOf(1, 1));
  await settle();
  const message = received(encoded(1, [0]), Buffer.alloc(4_000_000, entry, 'hex'));
  const decode = vi.spyOn(message, 'checked');
  flights.onStacks(message);
  expect(replies.at(-1)).toMatchObject({ outcome: Outcome.REJECTED, reason: expect.stringMatching('--ingest-memory') });
  expect(decode).not.toHaveBeenCalled();
  expect(intake.heldBytes).toBe(0);
});

test('stacks that come one to a message are charged for their own size', async () => {
  const { flights, replies } = open(1 << 20, 1000);
  flights.onWindow(windowOf(1, 200));
  await settle();
  for (let position = 0; position < 200; position++) flights.onStacks(received(encoded(1, [position])));
  await settle();
  expect(replies.at(-1)).toMatchObject({ case: 'ack', outcome: Outcome.STORED });
});

test('stacks that come as digests and again with names are charged once', async () => {
  const { intake, flights, replies } = open(1 << 20, 10_000);
  const positions = [...Array(1500).keys()];
  flights.onWindow(windowOf(1, positions.length));
  await settle();
  const digests = { functionDigests: new Uint8Array(functionDigests([MAIN]).buffer) };
  flights.onStacks(received(encoded(1, [0, ...positions], digests)));
  const askedAgain = replies.at(-1);
  flights.onStacks(received(encoded(1, positions)));
  await settle();
  expect(replies.at(-1)).toMatchObject({ case: 'ack', outcome: Outcome.STORED });
  expect(askedAgain).toMatchObject({ case: 'needStacks', positions, digestsSuffice: false });
  expect(intake.heldBytes).toBe(0);
});

test('an idle window does not let the whole line send at once, and each window gets one Ack', async () => {
  const { intake, flights, replies } = open(256 << 20, 100);
  for (let ticket = 0; ticket < 40; ticket++) {
    flights.onWindow(windowOf(ticket, ticket === 2 ? 0 : 100));
    await settle();
  }
  for (const answered = new Set(); flights.count > 0; await settle()) {
    const asked = replies.filter((reply) => reply.case === 'needStacks' && !answered.has(reply));
    expect([1, 2]).toContain(asked.length);
    answered.add(asked[0]);
    flights.onStacks(received(encoded(asked[0].ticket, asked[0].positions)));
  }
  const acks = replies.filter((reply) => reply.case === 'ack');
  expect(acks.map(({ outcome }) => outcome)).toEqual(Array(40).fill(Outcome.STORED));
  expect(new Set(acks.map(({ ticket }) => ticket)).size).toBe(40);
  expect([intake.heldBytes, intake.turns.waitingCount, vi.getTimerCount()]).toEqual([0, 0, 0]);
});

test('when the stream ends with windows waiting, the last word on each is its one Ack, and nothing is left', async () => {
  const { intake, flights, replies } = open(256 << 20, 100);
  for (let ticket = 0; ticket < 4; ticket++) flights.onWindow(windowOf(ticket, 100));
  await settle();
  flights.abandon();
  await settle();
  for (let ticket = 0; ticket < 4; ticket++) {
    const cases = replies.filter((reply) => reply.ticket === ticket).map((reply) => reply.case);
    expect(cases.slice(cases.indexOf('ack'))).toEqual(['ack']);
  }
  expect([flights.count, intake.heldBytes, intake.turns.waitingCount, vi.getTimerCount()]).toEqual([0, 0, 0, 0]);
});
