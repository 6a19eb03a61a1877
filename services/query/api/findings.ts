import { type Static, Type } from 'typebox';
import { FINDING_DETAILS, FINDING_KINDS, type Finding } from '../../../profile/findings.ts';

export const FindingsQuery = Type.Object({
  service: Type.Optional(Type.String({ pattern: '^[^\\u0000]*$', description: 'Keep only those of this service.' })),
  kind: Type.Optional(Type.Enum(FINDING_KINDS, { description: 'Keep only those of this kind.' })),
  from: Type.Optional(Type.String({ description: 'Keep those found since. Default: all that are kept.' })),
  to: Type.Optional(Type.String({ description: 'Keep those found before.' })),
  limit: Type.Integer({ minimum: 1, maximum: 1000, default: 100 }),
});
export type FindingsQuery = Static<typeof FindingsQuery>;

const heading = {
  id: Type.Number(),
  service: Type.String(),
  foundMs: Type.Number(),
  title: Type.String({ description: 'Its kind, in words.' }),
  link: Type.String({ description: 'The path of its evidence in the dashboard.' }),
};

const kinds = FINDING_DETAILS.map(({ properties }) => Type.Object({ ...heading, ...properties }));

export const FindingsAnswer = Type.Object({
  findingCount: Type.Number({ description: 'Findings before the limit.' }),
  findings: Type.Array(Type.Unsafe<Finding>(Type.Union(kinds)), { description: 'Newest first.' }),
});
export type FindingsAnswer = Static<typeof FindingsAnswer>;
