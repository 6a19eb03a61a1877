import { type Static, Type } from 'typebox';
import { Basis, selectionParameters } from './common.ts';

export const CallsQuery = Type.Object({
  ...selectionParameters,
  query: Type.String({
    default: 'calls',
    description: 'A query such as `calls{service_name="checkout"}`. Only its selector counts.',
  }),
  search: Type.Optional(Type.String({ maxLength: 2048, description: 'Part of a name, in any letter case.' })),
  sort: Type.Enum(['calls', 'totalNanos', 'meanNanos', 'p50Nanos', 'p99Nanos', 'name'], { default: 'totalNanos' }),
  limit: Type.Integer({ minimum: 1, maximum: 10_000, default: 1000, description: 'Most methods.' }),
});
export type CallsQuery = Static<typeof CallsQuery>;

const nanos = (description: string): Type.TOptional<Type.TNumber> =>
  Type.Optional(Type.Number({ description: `${description} Absent if no call was timed.` }));

export const CallsAnswer = Type.Object({
  ...Basis.properties,
  total: Type.Number({ description: 'Calls of all probed methods.' }),
  probed: Type.Optional(
    Type.Object(
      { fromMs: Type.Number(), toMs: Type.Number(), durationMs: Type.Number({ description: 'Without the gaps.' }) },
      { description: 'From the first to the last moment of the range at which a selected JVM had a probe in.' },
    ),
  ),
  methodCount: Type.Number({ description: 'Methods that match, before the limit.' }),
  methods: Type.Array(
    Type.Object({
      name: Type.String(),
      calls: Type.Number({ description: 'Calls that began, recursive ones included. Exact.' }),
      callsPerSecond: Type.Number({
        description: 'In all selected JVMs together, while those of its services had any probe in.',
      }),
      mostCallsPerSecond: Type.Optional(
        Type.Number({
          description:
            'The same over only the windows with a call of it, if that is higher. It may have been probed only then.',
        }),
      ),
      timedCalls: Type.Number({ description: 'Calls that ended, but for recursive ones. The times are of these.' }),
      totalNanos: Type.Number({ description: "Elapsed time, with callees and without the probes' own cost." }),
      meanNanos: nanos('The total over the timed calls.'),
      p50Nanos: nanos('The median, to within 3.2%.'),
      p99Nanos: nanos('The 99th percentile, to within 3.2%.'),
    }),
  ),
});
export type CallsAnswer = Static<typeof CallsAnswer>;
