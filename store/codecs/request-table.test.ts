import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bucketOf, RequestTable } from '../../profile/requests.ts';
import { decodeRequestTable, encodeRequestTable } from './request-table.ts';

const request = fc.record({ endpoint: fc.nat(5), nanos: fc.integer({ min: 0, max: 2 ** 42 }), isFailed: fc.boolean() });

function tableOf(requests: { endpoint: number; nanos: number; isFailed: boolean }[]): RequestTable<number> {
  const table = new RequestTable<number>();
  for (const { endpoint, nanos, isFailed } of requests) {
    const counts = table.of(endpoint);
    counts.requests++;
    counts.errors += Number(isFailed);
    counts.nanos += nanos;
    counts.addToBucket(bucketOf(nanos), 1);
  }
  return table;
}

const plain = (table: RequestTable<number>) =>
  Array.from(table, ([endpoint, { buckets, ...counts }]) => [
    endpoint,
    counts,
    [...buckets.entries()].filter(([, n]) => n > 0),
  ]);

test('stored tables add up to the table of all their requests', () => {
  fc.assert(
    fc.property(fc.array(fc.array(request)), (parts) => {
      const merged = new RequestTable<number>();
      for (const part of parts) decodeRequestTable(encodeRequestTable(tableOf(part)), merged);
      expect(plain(merged)).toEqual(plain(tableOf(parts.flat())));
    }),
    { seed: 1 },
  );
});
