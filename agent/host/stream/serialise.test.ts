import fc from 'fast-check';
import { expect, test } from 'vitest';
import { STREAM_METHOD } from '../../../proto/ingest-service.ts';
import { decodeRequest } from '../../../test/support/requests.ts';
import { serialiseRequest } from './serialise.ts';

const uint32 = fc.nat(2 ** 32 - 1);
const text = fc.string({ unit: 'binary', size: 'medium' });
const stacks = fc.record({
  ticket: uint32,
  functions: fc.array(fc.record({ name: text, file: text, kind: fc.nat(7) })),
  stacks: fc.array(fc.record({ position: uint32, frames: fc.array(uint32, { size: 'medium' }) })),
  functionDigests: fc.option(fc.uint8Array({ minLength: 1 }), { nil: undefined }),
});

test('Stacks reads back as it does from the generated code', () => {
  const property = fc.property(stacks, (value) => {
    const request = { message: { case: 'stacks', value } } as const;
    expect(decodeRequest(serialiseRequest(request))).toEqual(decodeRequest(STREAM_METHOD.requestSerialize(request)));
  });
  fc.assert(property, { seed: 1 });
});
