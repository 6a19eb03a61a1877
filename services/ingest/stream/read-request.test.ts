import { deflateRawSync } from 'node:zlib';
import { create, toBinary } from '@bufbuild/protobuf';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BatchStacks } from '../../../profile/batch.ts';
import { UserError } from '../../../profile/errors.ts';
import { FRAME_KINDS } from '../../../profile/model.ts';
import { Fields } from '../../../profile/protobuf-fields.ts';
import { StacksSchema, WindowSchema } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { STREAM_METHOD } from '../../../proto/ingest-service.ts';
import { readRequest } from './read-request.ts';
import { readStacks } from './read-stacks.ts';
import { readWindow } from './read-window.ts';

const text = fc.string({ unit: 'binary' }).filter((value) => !value.includes('\0'));
const messages = fc
  .array(fc.record({ name: text, file: text, kind: fc.nat(5) }), { minLength: 1 })
  .chain((functions) => {
    const frames = fc.array(fc.tuple(fc.nat(functions.length - 1), fc.nat(2 ** 31 - 1)), { minLength: 1 });
    const stacks = fc.array(fc.record({ position: fc.nat(), frames: frames.map((pairs) => pairs.flat()) }));
    return fc.record({ ticket: fc.nat(2 ** 32 - 1), functions: fc.constant(functions), stacks });
  });

const encoded = (schema, init) => Buffer.from(toBinary(schema, create(schema, init)));
const read = (bytes, batch = new BatchStacks()) => readStacks(new Fields(bytes), batch, false);

test('Stacks from the generated code read back the same, deflated or not', () => {
  const property = fc.property(messages, fc.boolean(), (sent, isDeflated) => {
    const deflated = deflateRawSync(encoded(StacksSchema, sent));
    const { ticket, bytes } = readRequest(
      STREAM_METHOD.requestSerialize({
        message: isDeflated ? { case: 'deflatedStacks', value: deflated } : { case: 'stacks', value: sent },
      }),
    ).message.value;
    const batch = new BatchStacks();
    const { positions, stacks } = read(bytes, batch);
    const framesOf = (stack) =>
      stack === 0 ? [] : [...framesOf(batch.parents[~stack]), ~batch.functionReferences[~stack], batch.lines[~stack]];
    expect(ticket).toBe(sent.ticket);
    expect(batch.functions).toEqual(sent.functions.map((info) => ({ ...info, kind: FRAME_KINDS[info.kind] })));
    expect(stacks.map((stack, i) => ({ position: positions[i], frames: framesOf(stack) }))).toEqual(sent.stacks);
  });
  fc.assert(property, { seed: 1 });
});

test('a damaged window is read or refused, and nothing else', () => {
  const property = fc.property(messages, fc.array(fc.tuple(fc.nat(), fc.nat(255))), (newStacks, changes) => {
    const each = (value) => newStacks.stacks.map(() => value);
    const header = { runId: new Uint8Array(16), type: 'cpu', service: 'shop', period: 1n, numbering: 7n };
    const tags = [{ name: 'pool', values: [], places: each(0) }];
    const bytes = encoded(WindowSchema, { ...header, counts: each(1), stackSteps: each(0), newStacks, tags });
    expect(readWindow(bytes, 0).batch.windows[0].stacks).toHaveLength(newStacks.stacks.length);
    for (const [position, byte] of changes) bytes[position % bytes.length] = byte;
    try {
      readWindow(bytes, 0);
    } catch (error) {
      expect(error).toBeInstanceOf(UserError);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a name that is not UTF-8 is refused', () => {
  const bytes = encoded(StacksSchema, { functions: [{ name: 'a#' }] });
  bytes[bytes.indexOf('#')] = 0xff;
  expect(() => read(bytes)).toThrow(/not UTF-8/);
});

test.each([
  ['functions', '1200'],
  ['stacks', '1a00'],
])('millions of empty %s are refused', (what, entry) => {
  expect(() => read(Buffer.alloc(4_000_000, entry, 'hex'))).toThrow(new RegExp(`more (than \\d+ )?${what}`));
});
