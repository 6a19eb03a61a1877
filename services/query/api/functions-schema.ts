import { type Static, Type } from 'typebox';
import { MAX_NAME_LENGTH } from '../../../profile/model.ts';
import {
  Basis,
  FunctionName,
  Grouping,
  Kind,
  placeFields,
  SelectionTotal,
  Subset,
  selectionParameters,
  trimmedField,
  Version,
  Weights,
} from './common.ts';

export const FunctionsQuery = Type.Object({
  ...selectionParameters,
  limit: Type.Integer({ minimum: 1, maximum: 1_000_000, default: 100 }),
  sort: Type.Enum(['self', 'total', 'name'], { default: 'self', description: 'Weights sort largest first.' }),
  search: Type.Optional(
    Type.String({ maxLength: MAX_NAME_LENGTH, description: 'Keep names that contain this text, in any letter case.' }),
  ),
  by: Type.Optional(Grouping),
});
export type FunctionsQuery = Static<typeof FunctionsQuery>;

export const FunctionsAnswer = Type.Object({
  ...Basis.properties,
  total: Type.Number({ description: 'Weight of the selection, after `pool` and `focus`.' }),
  selectionTotal: Type.Optional(SelectionTotal),
  functionCount: Type.Number({ description: 'Rows before the limit.' }),
  functions: Type.Array(Type.Object({ name: Type.String(), kind: Kind, ...placeFields, ...Weights.properties })),
  ...trimmedField,
  subset: Type.Optional(Subset),
});
export type FunctionsAnswer = Static<typeof FunctionsAnswer>;

export const FunctionQuery = Type.Object({ ...selectionParameters, name: FunctionName });
export type FunctionQuery = Static<typeof FunctionQuery>;

const neighbours = (description: string) =>
  Type.Array(Type.Object({ name: Type.String(), kind: Kind, total: Type.Number() }), { description });

export const FunctionAnswer = Type.Object({
  ...Basis.properties,
  selectionTotal: SelectionTotal,
  narrowedTotal: Type.Optional(Type.Number({ description: 'Its weight after them.' })),
  ...Weights.properties,
  services: Type.Array(Type.Object({ name: Type.String(), ...Weights.properties, selectionTotal: Type.Number() }), {
    description: 'Services in which it was sampled, costliest first.',
  }),
  callers: neighbours('Callers of its outermost call in each stack, costliest first; at most 200.'),
  callees: neighbours('Callees of its innermost call in each stack, costliest first; at most 200.'),
  trimmed: Type.Number({ description: 'Part of `total` whose callers and callees summaries did not keep.' }),
});
export type FunctionAnswer = Static<typeof FunctionAnswer>;

export const LinesAnswer = Type.Object({
  ...Basis.properties,
  file: Type.String({ description: 'The source file, if known.' }),
  ...Weights.properties,
  lines: Type.Array(
    Type.Object({
      line: Type.Number({ description: '0 if unknown.' }),
      version: Type.Optional(Version),
      ...Weights.properties,
    }),
    {
      description: 'In order of version, newest first, and then of line.',
    },
  ),
  subset: Type.Optional(Subset),
});
export type LinesAnswer = Static<typeof LinesAnswer>;
