import { type Static, Type } from 'typebox';
import { FRAME_KINDS, MAX_NAME_LENGTH } from '../../../profile/model.ts';

const TIME_FORMS = '`now-1h`, RFC 3339, or Unix seconds or milliseconds';

/** The parameters that pick samples. */
export const selectionParameters = {
  query: Type.String({
    default: 'cpu',
    description: 'A profile type and a selector, such as `cpu{service_name="checkout",version=~"1\\\\.4.*"}`.',
  }),
  from: Type.Optional(
    Type.String({ description: `Start of the range: ${TIME_FORMS}. Default: an hour before \`to\`.` }),
  ),
  to: Type.Optional(Type.String({ description: `End of the range, not included: ${TIME_FORMS}. Default: now.` })),
};

export const SelectionQuery = Type.Object(selectionParameters);
export type SelectionQuery = Static<typeof SelectionQuery>;

export const FunctionName = Type.String({
  minLength: 1,
  maxLength: MAX_NAME_LENGTH,
  description: 'An exact function name.',
});
export const Pool = Type.String({
  minLength: 1,
  maxLength: MAX_NAME_LENGTH,
  description: 'Keep only this thread pool.',
});
export const Kind = Type.Enum(FRAME_KINDS, {
  description: '`marker` stands for missing frames; `thread` and `class` are tags, which take no self weight.',
});

export const rangeFields = {
  fromMs: Type.Number({ description: 'Start of the range that the answer really covers, in Unix milliseconds.' }),
  toMs: Type.Number({ description: 'End of that range, not included.' }),
};

/** What every answer about samples says of itself. */
export const Basis = Type.Object({
  ...rangeFields,
  unit: Type.String({ description: 'Unit of all weights, such as `nanoseconds`, `bytes` or `count`.' }),
  averaged: Type.Optional(
    Type.Boolean({
      description: 'The type is a snapshot, such as the heap in use: weights are averages over time, not sums.',
    }),
  ),
  samples: Type.Number({ description: 'Samples in the selection, before any filter on frames.' }),
  isCounted: Type.Optional(
    Type.Boolean({ description: 'True for the types of probes, whose samples are all the calls.' }),
  ),
  failedSamples: Type.Number({ description: 'Those of them whose stack could not be walked.' }),
  droppedSamples: Type.Number({ description: 'Samples that were lost before they reached the server.' }),
  modes: Type.Array(Type.String(), { description: 'The sampling modes in the selection.' }),
  warnings: Type.Array(Type.String(), { description: 'What a reader must know before trusting the numbers.' }),
});
export type Basis = Static<typeof Basis>;

export const Subset = Type.Object(
  { windowsRead: Type.Number(), windows: Type.Number() },
  { description: 'Present when weights are estimated from an evenly spread subset of the windows.' },
);
export type Subset = Static<typeof Subset>;

export const Weights = Type.Object({
  self: Type.Number({ description: 'Weight in the function itself.' }),
  total: Type.Number({ description: 'Weight in it and all that it calls. Recursion counts once.' }),
});
