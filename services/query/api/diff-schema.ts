import { type Static, Type } from 'typebox';
import { CAVEATS, METHODS, VERDICTS } from '../../../profile/compare/comparison.ts';
import { Basis, Grouping, Kind, placeFields, selectionParameters, trimmedField } from './common.ts';

const requests = (side: string) =>
  Type.Optional(
    Type.Number({
      exclusiveMinimum: 0,
      description: `Requests that ${side} served in its range. Given for both sides, cost is judged for each request, and counted requests are not used.`,
    }),
  );

export const DiffQuery = Type.Object({
  ...selectionParameters,
  base: Type.Optional(
    Type.String({ description: 'The query to compare against, of the same type. Default: `query`.' }),
  ),
  baseFrom: Type.Optional(
    Type.String({ description: "Default: `from`; with `baseTo`, the query's length before that." }),
  ),
  baseTo: Type.Optional(Type.String({ description: 'Default: `to`.' })),
  at: Type.Optional(
    Type.String({
      description:
        'Compare the time after this moment, up to `to` or for an hour, with that before it, from `from` or as long.',
    }),
  ),
  requests: requests('the query'),
  baseRequests: requests('the base'),
  warmUp: Type.Optional(Type.String({ description: "How much of each JVM's start to leave out. Default: `2m`." })),
  per: Type.Optional(
    Type.Enum(['second'], { description: 'Compare rates, even of JVMs that began and ended in their range.' }),
  ),
  by: Type.Optional(Grouping),
  search: Type.Optional(
    Type.String({ description: 'Keep functions whose name contains this text, in any letter case.' }),
  ),
  limit: Type.Integer({ minimum: 1, maximum: 1_000_000, default: 1000, description: 'Most functions.' }),
});
export type DiffQuery = Static<typeof DiffQuery>;

const Verdict = Type.Enum(VERDICTS);
const optional = (description: string) => Type.Optional(Type.Number({ description }));

const DiffSide = Type.Object({
  ...Basis.properties,
  total: Type.Number({ description: 'Weight, without warm-up. For snapshots, their average.' }),
  ...trimmedField,
  warmUpWeight: Type.Number({ description: 'Weight that was left out as warm-up.' }),
  jvms: Type.Number({ description: 'A series with no `instance`, such as that of an import, counts as one.' }),
  observedJvms: Type.Number({ description: 'Those that the verdicts rest on.' }),
  rate: Type.Number({ description: 'Weight for each JVM, in each `per`. Nanoseconds a second, over 1e9, are cores.' }),
  jitRate: optional("The part of `rate` that is the JIT's, if the comparison's `total` leaves it out."),
  perRequest: optional(
    "Weight for each request, without the JIT's. By request: that within requests, at the base's mix.",
  ),
  isEstimate: Type.Boolean({ description: "Whether functions' shares come from only a part of the side." }),
});
export type DiffSide = Static<typeof DiffSide>;

const DiffRow = Type.Object({
  name: Type.String(),
  kind: Kind,
  ...placeFields,
  verdict: Verdict,
  caveat: Type.Optional(
    Type.Enum(CAVEATS, {
      description:
        'Why a difference is no finding. `moved`: between a caller and a callee, as by inlining. `steady`: the cost ' +
        'stayed while traffic changed. `unobserved`: it lies in JVMs or times that the verdict did not look at. ' +
        '`alone`: it is all of a total that changed, so traffic cannot be divided out. ' +
        '`quirk`: with so few JVMs, it may only have moved from or to a caller. ' +
        '`mix`: it runs for endpoints that only one side served, or a change in the mix of requests could explain it.',
    }),
  ),
  endpoint: Type.Optional(Type.String({ description: 'The endpoint that holds most of a finding, if one does.' })),
  through: Type.Optional(
    Type.Array(Type.String(), { description: "For a culprit: the functions of others' code that its change lies in." }),
  ),
  baseShare: Type.Number({ description: "Its share of the base's total, from 0 to 1." }),
  share: Type.Number({ description: "Its share of the query's total." }),
  baseRate: Type.Number({ description: 'Its weight in the base, for each JVM, in each `per`.' }),
  rate: Type.Number({ description: 'The same in the query, whatever its traffic.' }),
  change: Type.Number({ description: "Its change at the base's traffic, as a share of the base's total." }),
  changeRate: Type.Number({ description: "`change` times the base's `rate`." }),
  low: optional('The 95% interval of `change` starts here.'),
  high: optional('And ends here.'),
  pValue: optional('Before any correction for the number of functions. Absent if it was too light to test.'),
});
export type DiffRow = Static<typeof DiffRow>;

const DiffEndpoint = Type.Object({
  name: Type.String(),
  verdict: Type.Enum(VERDICTS, {
    description: 'On the cost of one request. `unknown` unless both sides have samples of it.',
  }),
  baseRequests: Type.Number({ description: 'Without warm-up. Estimated if the side is.' }),
  requests: Type.Number(),
  basePerRequest: optional('The weight of one request in the base.'),
  perRequest: optional('And in the query.'),
  growth: optional('Of the cost of one request: 0.1 is 10% more.'),
  low: optional('The 95% interval of `growth` starts here.'),
  high: optional('And ends here.'),
  change: Type.Number({ description: "What that adds at the base's traffic, as a share of the base's total." }),
  culprit: Type.Optional(Type.String({ description: 'Where its largest rise starts.' })),
});
export type DiffEndpoint = Static<typeof DiffEndpoint>;

const DiffRuns = Type.Object(
  {
    base: Type.Number({ description: 'How many runs of the base were compared.' }),
    query: Type.Number(),
    margin: optional("Half the width of the widest interval, as a share of the base's total."),
    measures: Type.Array(
      Type.Object({
        name: Type.String(),
        unit: Type.String(),
        base: Type.Number({ description: 'The mean of its runs.' }),
        query: Type.Number(),
        verdict: Verdict,
        change: Type.Number({ description: '0.1 is 10% more.' }),
        low: optional('The 95% interval starts here.'),
        high: optional('And ends here.'),
      }),
      { description: 'CPU, bytes and elapsed time of whole runs, whatever the type and the narrowing.' },
    ),
  },
  { description: 'Present if a job is compared by the run.' },
);

export const DiffAnswer = Type.Object({
  type: Type.String(),
  unit: Type.String(),
  per: Type.Enum(['second', 'profile', 'run'], {
    description: '`run` for a job, and `profile` if some data does not say how long it took.',
  }),
  method: Type.Enum(METHODS, {
    description: 'What counts as one observation. With `none`, every verdict is `unknown`.',
  }),
  isPaired: Type.Optional(
    Type.Boolean({ description: 'Both sides are the same JVMs, and each is held against itself.' }),
  ),
  historyJvms: optional('How many other JVMs of the service showed how far equal ones differ.'),
  reason: Type.String({ description: 'What the verdicts rest on, or why there are none.' }),
  warnings: Type.Array(Type.String(), { description: 'Those of both sides, and of the comparison.' }),
  query: DiffSide,
  base: DiffSide,
  warmUpMs: Type.Number({ description: "Windows that lie mostly in this much of a JVM's start are left out." }),
  scale: Type.Number({ description: "An unchanged function's share in the query, over its share in the base." }),
  total: Type.Optional(
    Type.Object(
      {
        verdict: Verdict,
        change: Type.Number({ description: '0.1 is 10% more.' }),
        low: optional('The 95% interval starts here.'),
        high: optional('And ends here.'),
      },
      {
        description:
          "The change of everything but the JIT's CPU: for each request if those are counted or given, else for each JVM, and then `unknown`.",
      },
    ),
  ),
  regression: Type.Optional(
    Type.Object(
      {
        confirmed: Type.Number({ description: 'The largest rise found: in a function, a culprit, or all together.' }),
        unconfirmed: Type.Number({ description: 'The largest rise that could be chance.' }),
        possible: Type.Number({ description: 'The top of the highest interval.' }),
        blindSpot: Type.Optional(Type.String({ description: 'Why a rise of any size could be missing from these.' })),
      },
      { description: "As shares of the base's total. Absent if nothing is judged." },
    ),
  ),
  runs: Type.Optional(DiffRuns),
  endpoints: Type.Optional(
    Type.Array(DiffEndpoint, { description: 'Present if it is compared by counted requests. Findings come first.' }),
  ),
  culprits: Type.Array(DiffRow, { description: 'Where changes start, with the weight of all that they call.' }),
  functionCount: Type.Number({ description: 'Functions before the limit.' }),
  functions: Type.Array(DiffRow, { description: 'By self weight: findings first, and each part largest first.' }),
});
export type DiffAnswer = Static<typeof DiffAnswer>;
