import { message } from '../support/protobuf.ts';

function interner(first = []) {
  const items = [...first];
  return { items, indexOf: (item) => (items.includes(item) ? items.indexOf(item) : items.push(item) - 1) };
}

/** `types` are such as `cpu/nanoseconds`. A sample is its frames as `root;leaf`, its values, and its labels. */
export function pprof(types, samples) {
  const [strings, functions] = [interner(['']), interner([''])];
  const pair = ([first, second]) => message([1, strings.indexOf(first)], [2, strings.indexOf(second)]);
  const sampleOf = ([stack, values, labels = {}]) =>
    message(
      ...stack
        .split(';')
        .reverse()
        .map((name) => [1, functions.indexOf(name)]),
      ...values.map((value) => [2, value]),
      ...Object.entries(labels).map((label) => [3, pair(label)]),
    );
  return message(
    ...types.map((type) => [1, pair(type.split('/'))]),
    ...samples.map((sample) => [2, sampleOf(sample)]),
    ...functions.items.slice(1).flatMap((name, index) => [
      [4, message([1, index + 1], [4, message([1, index + 1])])],
      [5, message([1, index + 1], [2, strings.indexOf(name)])],
    ]),
    ...strings.items.map((text) => [6, text]),
  );
}

/** A push.v1 request. Each series is its labels and a profile. */
export function pushRequest(...series) {
  const labelsOf = (labels) => Object.entries(labels).map(([name, value]) => [1, message([1, name], [2, value])]);
  return message(...series.map(([labels, profile]) => [1, message(...labelsOf(labels), [2, message([1, profile])])]));
}

/** An OTLP export in JSON: 5 CPU samples of 10 ms in `app.Main.work` on a pool's threads, and 2 in `app.Main.run`. */
export function otlpJson(attributes) {
  const stringTable = [
    '',
    'samples',
    'count',
    'cpu',
    'nanoseconds',
    'app/Main.run',
    'app/Main.work',
    'thread.name',
    'tenant',
  ];
  const profile = {
    sampleType: { typeStrindex: 1, unitStrindex: 2 },
    periodType: { typeStrindex: 3, unitStrindex: 4 },
    period: '10000000',
    profileId: '0102030405060708090a0b0c0d0e0f10',
    samples: [
      { stackIndex: 1, values: ['2', '3'], attributeIndices: [1, 2], linkIndex: 1 },
      { stackIndex: 2, timestampsUnixNano: ['1', '2'] },
    ],
  };
  const anyValue = (value) => (typeof value === 'number' ? { intValue: String(value) } : { stringValue: value });
  return {
    resourceProfiles: [
      {
        resource: { attributes: Object.entries(attributes).map(([key, value]) => ({ key, value: anyValue(value) })) },
        scopeProfiles: [{ scope: { name: 'test' }, profiles: [profile] }],
      },
    ],
    dictionary: {
      stringTable,
      functionTable: [{}, { nameStrindex: 5 }, { nameStrindex: 6 }],
      locationTable: [{}, { lines: [{ functionIndex: 1, line: '7' }] }, { lines: [{ functionIndex: 2 }] }],
      stackTable: [{}, { locationIndices: [2, 1] }, { locationIndices: [1] }],
      linkTable: [{}, { traceId: '0102030405060708090a0b0c0d0e0f10', spanId: '0102030405060708' }],
      attributeTable: [{}, { keyStrindex: 7, value: anyValue('web-12') }, { keyStrindex: 8, value: anyValue('acme') }],
    },
  };
}

/** A multipart body with a boundary of its own, and its content type. */
export async function form(parts) {
  const data = new FormData();
  for (const [name, bytes] of Object.entries(parts)) data.append(name, new Blob([bytes]), name);
  const encoded = new Response(data);
  return { body: Buffer.from(await encoded.arrayBuffer()), contentType: encoded.headers.get('content-type') };
}
