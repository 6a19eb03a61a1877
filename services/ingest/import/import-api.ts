import { type Static, Type } from 'typebox';
import { MAX_LABELS } from '../../../profile/labels.ts';

export { MAX_IMPORT_BYTES } from '../../../profile/formats/imported.ts';

export const ImportQuery = Type.Object({
  service: Type.String(),
  label: Type.Optional(Type.Array(Type.String(), { maxItems: MAX_LABELS, description: '`KEY=VALUE`; may repeat.' })),
  at: Type.Optional(
    Type.String({ description: "When the profile starts. Default: the file's own time, else it ends now." }),
  ),
  type: Type.Optional(
    Type.String({
      pattern: '^[A-Za-z_]\\w{0,63}$',
      description: 'The profile type of collapsed text. Default: `cpu`.',
    }),
  ),
  rate: Type.Optional(
    Type.Number({
      minimum: 0.001,
      maximum: 1e9,
      description:
        'Samples a second of collapsed text. Default for `cpu` and `wall`: 100. Also of a JFR recording that does not state its own.',
    }),
  ),
});
export type ImportQuery = Static<typeof ImportQuery>;

export const ImportAnswer = Type.Object({
  service: Type.String(),
  format: Type.String(),
  duplicate: Type.Boolean({
    description: 'All of it was stored before with the same parameters, and counts once.',
  }),
  moved: Type.Boolean({ description: 'Its time was older than retention or far ahead, so it ends now instead.' }),
  overQuota: Type.Boolean({ description: 'Some of it went under `[over quota]` or into the overflow series.' }),
  fromMs: Type.Number({
    description: 'Where it starts, in Unix milliseconds. The range up to `toMs` holds all of it.',
  }),
  toMs: Type.Number(),
  types: Type.Array(
    Type.Object({ type: Type.String(), unit: Type.String(), total: Type.Number(), samples: Type.Number() }),
  ),
  skipped: Type.Array(Type.Object({ type: Type.String(), reason: Type.String() })),
  warnings: Type.Array(Type.String(), { description: 'What a reader must know before trusting the numbers.' }),
});
export type ImportAnswer = Static<typeof ImportAnswer>;
