import { type Static, Type } from 'typebox';
import { VERDICTS } from '../../../profile/compare/comparison.ts';
import {
  Basis,
  Kind,
  Narrowing,
  placeFields,
  rangeFields,
  Subset,
  selectionParameters,
  seriesParameters,
} from './common.ts';
import { FlameGraphAnswer } from './flamegraph-schema.ts';

export const ENDPOINT_SORTS = [
  'totalNanos',
  'requests',
  'errors',
  'p50Nanos',
  'p99Nanos',
  'cpuNanos',
  'allocBytes',
  'waitNanos',
  'total',
  'name',
] as const;

const number = (description: string) => Type.Number({ description });
const optional = (description: string) => Type.Optional(number(description));

export const EndpointsQuery = Type.Object({
  ...selectionParameters,
  search: Type.Optional(Type.String({ maxLength: 2048, description: 'Part of a name, in any letter case.' })),
  sort: Type.Enum(ENDPOINT_SORTS, { default: 'totalNanos' }),
  limit: Type.Integer({ minimum: 1, maximum: 10_000, default: 1000, description: 'Most endpoints.' }),
});
export type EndpointsQuery = Static<typeof EndpointsQuery>;

const Endpoint = Type.Object({
  name: Type.String(),
  requests: number('Requests that ended in the range. Exact. 0 for an endpoint that only samples name.'),
  errors: number('Those of them that failed.'),
  requestsPerSecond: number('In all selected JVMs together, over the whole range.'),
  totalNanos: number('Their summed duration.'),
  meanNanos: optional('Absent with no request, like all figures for each one.'),
  p50Nanos: optional('The median, to within 3.2%.'),
  p99Nanos: optional('The 99th percentile, to within 3.2%.'),
  total: number("The weight of the query's type. Only this is narrowed."),
  cpuNanos: optional('Sampled CPU time for each request.'),
  allocBytes: optional('Sampled allocation for each request.'),
  wallNanos: optional("Sampled wall time of all of a request's threads, for each request."),
  waitNanos: optional('Time off the CPU for each request: the mean duration less `cpuNanos`, and at least 0.'),
  trend: Type.Object(
    { requests: Type.Array(Type.Number()), meanNanos: Type.Array(Type.Number()) },
    { description: 'In each step. The mean is 0 where there was no request.' },
  ),
});
export type Endpoint = Static<typeof Endpoint>;

export const EndpointsAnswer = Type.Object({
  ...Basis.properties,
  total: number("The weight of the query's type, within requests and outside them."),
  requests: number('Of all endpoints that the selector picks.'),
  errors: Type.Number(),
  stepMs: number('Steps start at multiples of this, and are cut to the range.'),
  endpointCount: number('Endpoints that match, before the limit.'),
  endpoints: Type.Array(Endpoint),
});
export type EndpointsAnswer = Static<typeof EndpointsAnswer>;

export const RequestsQuery = Type.Object({
  ...seriesParameters,
  query: Type.String({ default: 'cpu', description: 'Only its selector counts, with `endpoint`.' }),
  trace: Type.Optional(Type.String({ maxLength: 256, description: 'Only this trace: its id, or a `traceparent`.' })),
  failed: Type.Optional(Type.Boolean({ description: 'Only requests that failed.' })),
  limit: Type.Integer({ minimum: 1, maximum: 1000, default: 20, description: 'Most requests.' }),
});
export type RequestsQuery = Static<typeof RequestsQuery>;

const KeptRequest = Type.Object({
  service: Type.String(),
  instance: Type.String({ description: 'The JVM that served it.' }),
  endpoint: Type.String(),
  traceId: Type.String(),
  spanId: Type.String(),
  startMs: Type.Number(),
  durationNanos: Type.Number(),
  isFailed: Type.Boolean(),
  samplesFromMs: number('The windows that can hold its samples start in the range from this time'),
  samplesToMs: number('to this one.'),
});
export type KeptRequest = Static<typeof KeptRequest>;

export const RequestsAnswer = Type.Object({
  ...rangeFields,
  warnings: Basis.properties.warnings,
  traceId: Type.Optional(Type.String({ description: 'The id in `trace`.' })),
  subset: Type.Optional(Subset),
  requests: Type.Array(KeptRequest, { description: 'Of those whose ids were kept: the slowest first.' }),
});
export type RequestsAnswer = Static<typeof RequestsAnswer>;

export const SlowQuery = Type.Object({
  ...seriesParameters,
  query: Type.String({ description: 'A type and a selector of one endpoint, such as `wall{endpoint="GET /cart"}`.' }),
  ...Narrowing.properties,
  percentile: Type.Number({ minimum: 50, maximum: 99.9, default: 95, description: 'Requests from here on are slow.' }),
  limit: Type.Integer({ minimum: 1, maximum: 10_000, default: 100, description: 'Most functions.' }),
});
export type SlowQuery = Static<typeof SlowQuery>;

const SlowSide = Type.Object({
  requests: number('Those that were read.'),
  meanNanos: number('Their mean duration.'),
  samples: Type.Number(),
  perRequest: number("Their weight of the query's type, for each request."),
});

const SlowRow = Type.Object({
  name: Type.String(),
  kind: Kind,
  file: placeFields.file,
  verdict: Type.Enum(VERDICTS, { description: '`more`, or `noise` if chance could explain it.' }),
  slow: number('Its weight for each slow request.'),
  usual: number('Its weight for each other request.'),
  change: number('The difference.'),
  low: number('The 95% interval of its sampling error starts here.'),
  high: number('And ends here.'),
});
export type SlowRow = Static<typeof SlowRow>;

export const SlowAnswer = Type.Object({
  ...rangeFields,
  unit: Basis.properties.unit,
  warnings: Basis.properties.warnings,
  reason: Type.String({ description: 'What the verdicts rest on, or why there are none.' }),
  thresholdNanos: optional('A request is slow from this duration on. Absent with no request.'),
  subset: Type.Optional(Subset),
  slow: SlowSide,
  usual: SlowSide,
  culprits: Type.Array(SlowRow, { description: 'Where the differences start, with all that they call.' }),
  functions: Type.Array(SlowRow, { description: 'Those with more self weight in a slow request, findings first.' }),
  graphs: Type.Optional(
    Type.Object(
      { slow: FlameGraphAnswer, usual: FlameGraphAnswer },
      { description: 'For each request. Absent if nothing could be compared.' },
    ),
  ),
});
export type SlowAnswer = Static<typeof SlowAnswer>;
