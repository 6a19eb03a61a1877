import { expect, test } from 'vitest';
import { otlpJson } from '../../test/foreign/bodies.ts';
import { jfrChunk } from '../../test/support/jfr-writer.ts';
import { importJfr } from './jfr/import.ts';
import { readOtlp } from './otlp-read.ts';
import { MAX_SAMPLES_WITH_IDS, SampleTagSets, tagsOfLabels } from './sample-tags.ts';

const tagsOf = (labels, type) => tagsOfLabels(new Map(Object.entries(labels)), type);

test.each([
  ['GET /cart/{id}', true],
  ['/v2/feed', true],
  ['shop.Cart/Add', true],
  ['GET', false],
  ['CartService.total', false],
  ['GET /cart/1234', false],
  ['GET /cart?user=ann', false],
  ['PUT /orders/7c9e6679-7425-40de-944b-e07fc1f90ae7/lines', false],
  ['GET /users/ann@example.com', false],
])('whether the span name %s is a route: %s', (name, isRoute) => {
  expect(tagsOf({ span_name: name })).toEqual(isRoute ? { endpoint: name } : {});
});

test("labels that only share a tag's name are no tags", () => {
  const labels = { age: '41', thread_state: 'BLOCKED', span_id: 'first', trace_id: 7 };
  expect(tagsOf(labels, 'cpu')).toEqual({});
  expect(tagsOf({ ...labels, thread_state: 'io' }, 'live')).toEqual({ age: '41', thread_state: 'io' });
  expect(tagsOf({ 'http.route': '/a', 'http.request.method': 'PUT' })).toEqual({ endpoint: 'PUT /a' });
});

test("an OTLP link gives its ids, in OTLP's hex and in protobuf's base64", () => {
  const expected = { trace_id: '0102030405060708090a0b0c0d0e0f10', span_id: '0102030405060708' };
  for (const encoding of ['hex', 'base64']) {
    const otlp = otlpJson({});
    const [traceId, spanId] = Object.values(expected).map((id) => Buffer.from(id, 'hex').toString(encoding));
    otlp.dictionary.linkTable[1] = { traceId, spanId };
    const [{ pprof }] = readOtlp(Buffer.from(JSON.stringify(otlp)), 'json');
    expect(Array.from(pprof.samples(), ({ labels }) => tagsOfLabels(labels))).toEqual([expected, {}]);
  }
});

test("a recording's events keep all 64 bits of their ids, and one stack has an entry for each span", () => {
  const events = [0n, 5n, 0xf0f067aa0ba902b7n, 5n].map((spanId) => ({
    type: 'jdk.ExecutionSample',
    frames: ['Main work'],
    fields: { spanId, spanName: spanId === 5n ? 3 : 0 },
  }));
  const contextOf = (_, spanName) => ({ labels: {}, tags: { endpoint: `/${spanName}` } });
  const [{ slices, tagSets, profile }] = importJfr(jfrChunk({ startMs: 1e12, seconds: 1, events }), {
    contextOf,
  }).profiles;
  expect(profile.stacks).toHaveLength(1);
  expect(Array.from(slices[0].counts, (count, entry) => [tagSets[slices[0].tagSets[entry]], count]).reverse()).toEqual([
    [{}, 1],
    [{ endpoint: '/3', span_id: '0000000000000005' }, 2],
    [{ span_id: 'f0f067aa0ba902b7' }, 1],
  ]);
});

test('past the limit, samples keep their endpoint and lose their ids, and the import says so', () => {
  const tagSets = new SampleTagSets();
  const tags = { endpoint: '/a', span_id: '0000000000000005' };
  for (let count = 0; count < MAX_SAMPLES_WITH_IDS; count++) tagSets.numberOf(tags);
  expect(tagSets.warnings).toEqual([]);
  expect(tagSets.sets[tagSets.numberOf(tags)]).toEqual({ endpoint: '/a' });
  expect(tagSets.warnings).toEqual([expect.stringContaining('500,000')]);
});
