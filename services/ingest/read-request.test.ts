import { deflateRawSync } from 'node:zlib';
import { create, toBinary } from '@bufbuild/protobuf';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UserError } from '../../profile/errors.ts';
import { FRAME_KINDS } from '../../profile/model.ts';
import { functionDigests } from '../../profile/stack-id.ts';
import { StacksSchema } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { STREAM_METHOD } from '../../proto/ingest-service.ts';
import { readRequest } from './read-request.ts';
import { ReceivedStacks } from './read-stacks.ts';

const text = fc.string({ unit: 'binary' }).filter((value) => !value.includes('\0'));
const messages = fc
  .array(fc.record({ name: text, file: text, kind: fc.nat(5) }), { minLength: 1 })
  .chain((functions) => {
    const frames = fc.array(fc.tuple(fc.nat(functions.length - 1), fc.nat(2 ** 31 - 1)), { minLength: 1 });
    const stacks = fc.array(fc.record({ position: fc.nat(), frames: frames.map((pairs) => pairs.flat()) }));
    return fc.record({ ticket: fc.nat(2 ** 32 - 1), functions: fc.constant(functions), stacks });
  });

test('Stacks from the generated code read back the same, deflated or not, with the same digests', () => {
  const property = fc.property(messages, fc.boolean(), (sent, isDeflated) => {
    const deflated = deflateRawSync(toBinary(StacksSchema, create(StacksSchema, sent)));
    const bytes = STREAM_METHOD.requestSerialize({
      message: isDeflated ? { case: 'deflatedStacks', value: deflated } : { case: 'stacks', value: sent },
    });
    const received = readRequest(bytes).message.value as ReceivedStacks;
    const { named, digests, positions, stacks } = received.checked();
    const infos = sent.functions.map((info) => ({ ...info, kind: FRAME_KINDS[info.kind] }));
    expect(received.ticket).toBe(sent.ticket);
    expect(infos.map((_, index) => named?.at(index))).toEqual(infos);
    expect(digests).toEqual(functionDigests(infos));
    expect(stacks.map((frames, i) => ({ position: positions[i], frames: [...frames] }))).toEqual(sent.stacks);
  });
  fc.assert(property, { seed: 1 });
});

test('damaged Stacks are read or refused, and nothing else', () => {
  const property = fc.property(messages, fc.array(fc.tuple(fc.nat(), fc.nat(255))), (sent, changes) => {
    const bytes = Buffer.from(toBinary(StacksSchema, create(StacksSchema, sent)));
    for (const [position, byte] of changes) bytes[position % bytes.length] = byte;
    try {
      new ReceivedStacks(bytes).checked();
    } catch (error) {
      expect(error).toBeInstanceOf(UserError);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a name that is not UTF-8 is refused', () => {
  const bytes = Buffer.from(toBinary(StacksSchema, create(StacksSchema, { functions: [{ name: 'a#' }] })));
  bytes[bytes.indexOf('#')] = 0xff;
  expect(() => new ReceivedStacks(bytes).checked()).toThrow(/not UTF-8/);
});
