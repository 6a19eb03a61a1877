import { type Static, Type } from 'typebox';
import { FINDING_KINDS } from '../../../profile/compare/model.ts';

export const FindingsQuery = Type.Object({
  service: Type.Optional(Type.String({ pattern: '^[^\\u0000]*$', description: 'Keep only those of this service.' })),
  from: Type.Optional(Type.String({ description: 'Keep those found since. Default: all that are kept.' })),
  to: Type.Optional(Type.String({ description: 'Keep those found before.' })),
  limit: Type.Integer({ minimum: 1, maximum: 1000, default: 100 }),
});
export type FindingsQuery = Static<typeof FindingsQuery>;

const text = Type.String();

export const FindingsAnswer = Type.Object({
  findingCount: Type.Number({ description: 'Findings before the limit.' }),
  findings: Type.Array(
    Type.Object({
      id: Type.Number(),
      kind: Type.Enum(FINDING_KINDS, { description: 'A release that costs more, or a JVM that stands apart.' }),
      service: text,
      type: text,
      foundMs: Type.Number(),
      sentence: text,
      culprit: Type.String({ description: 'The function where the largest rise starts.' }),
      change: Type.Number({ description: "That rise, as a share of the base's total." }),
      comparison: Type.Object(
        { query: text, from: text, to: text, base: text, baseFrom: text, baseTo: text },
        { description: 'Parameters for `/api/v1/diff`.' },
      ),
      link: Type.String({ description: 'The path of that comparison in the dashboard.' }),
    }),
    { description: 'Newest first.' },
  ),
});
export type FindingsAnswer = Static<typeof FindingsAnswer>;
