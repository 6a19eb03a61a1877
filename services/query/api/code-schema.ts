import { type Static, Type } from 'typebox';
import { MAX_NAME_LENGTH } from '../../../profile/model.ts';
import { ORIGINS } from '../../../profile/packages.ts';
import { Basis, selectionParameters, Weights } from './common.ts';

const Origin = Type.Enum(ORIGINS, {
  description: '`runtime` is native, JVM and kernel code; `unattributed` is weight under a marker frame.',
});

export const CodeQuery = Type.Object({
  ...selectionParameters,
  groupBy: Type.Enum(['library', 'package'], {
    default: 'library',
    description: 'A library is the first segments of a package, such as `io.netty`.',
  }),
  own: Type.Optional(
    Type.String({
      maxLength: 4096,
      description: '`true` or `false`, as on every route. Any other text is taken as `ownPackages`.',
    }),
  ),
  origin: Type.Optional(Type.Enum(ORIGINS, { description: 'List only the groups of this origin.' })),
  limit: Type.Integer({ minimum: 1, maximum: 10_000, default: 500, description: 'Most groups.' }),
});
export type CodeQuery = Static<typeof CodeQuery>;

/** The query with `own` and `ownPackages` as every other route has them. */
export function withUsualOwn({ own, ...query }: CodeQuery): Omit<CodeQuery, 'own'> & { own: boolean } {
  const isPrefixes = own !== 'true' && own !== 'false';
  return { ...query, own: own === 'true', ownPackages: query.ownPackages ?? (isPrefixes ? own : undefined) };
}

export const CodeAnswer = Type.Object({
  ...Basis.properties,
  total: Type.Number({ description: 'Weight of the selection, which the origins add up to.' }),
  origins: Type.Array(Type.Object({ origin: Origin, self: Type.Number() })),
  groupCount: Type.Number({ description: 'Groups before the limit.' }),
  groups: Type.Array(
    Type.Object({
      name: Type.String(),
      origin: Origin,
      self: Type.Number({ description: 'Weight in its own functions, without what they call.' }),
      functions: Type.Number({ description: 'Its functions that were seen on a stack.' }),
      services: Type.Number({ description: 'Services in which they were seen.' }),
      costliest: Type.String({ description: 'Its function with the most self weight, then the most total.' }),
    }),
    { description: 'Costliest first.' },
  ),
});
export type CodeAnswer = Static<typeof CodeAnswer>;

export const SightingsQuery = Type.Object({
  ...selectionParameters,
  name: Type.String({
    minLength: 1,
    maxLength: MAX_NAME_LENGTH,
    description:
      "Part of the name of a package, class or method; a stack trace's line; or a class file's path. Java names match in any letter case, and `/`, `$`, `#` and `::` may stand for `.`.",
  }),
  limit: Type.Integer({ minimum: 1, maximum: 1000, default: 5, description: 'Most functions of each service.' }),
});
export type SightingsQuery = Static<typeof SightingsQuery>;

export const SightingsAnswer = Type.Object({
  ...Basis.properties,
  servicesSearched: Type.Number({ description: 'Services with samples in the selection.' }),
  services: Type.Array(
    Type.Object({
      name: Type.String(),
      selectionTotal: Type.Number({ description: 'Weight of the service.' }),
      self: Type.Number({ description: 'Self weight of all its functions that match.' }),
      functionCount: Type.Number({ description: 'Functions that match, before the limit.' }),
      functions: Type.Array(Type.Object({ name: Type.String(), ...Weights.properties }), {
        description: 'Most total weight first.',
      }),
    }),
    {
      description:
        'Services seen running a match. One that is not listed may still run it: samples prove presence only.',
    },
  ),
});
export type SightingsAnswer = Static<typeof SightingsAnswer>;
