import { type Static, type TBoolean, type TOptional, type TString, Type } from 'typebox';
import { GROUPINGS } from '../../../profile/grouping.ts';
import { FRAME_KINDS, MAX_NAME_LENGTH } from '../../../profile/model.ts';
import { NARROWING_FIELDS, type NarrowingValues } from '../../../profile/narrowing-fields.ts';

const TIME_FORMS = '`now-1h`, RFC 3339, or Unix seconds or milliseconds';

/** The parameters that pick series and a range. */
export const seriesParameters = {
  query: Type.String({
    default: 'cpu',
    description:
      'A profile type and a selector, such as `cpu{service_name="checkout",version=~"1\\\\.4.*"}`. A name that no label has may be a tag: `endpoint`, `trace_id`, `span_id`, `thread_state` or `age`.',
  }),
  from: Type.Optional(
    Type.String({ description: `Start of the range: ${TIME_FORMS}. Default: an hour before \`to\`.` }),
  ),
  to: Type.Optional(Type.String({ description: `End of the range, not included: ${TIME_FORMS}. Default: now.` })),
};

export const FunctionName = Type.String({
  minLength: 1,
  maxLength: MAX_NAME_LENGTH,
  description: 'An exact function name.',
});

type NarrowingSchemas = {
  [Name in keyof NarrowingValues]-?: TOptional<NarrowingValues[Name] extends boolean | undefined ? TBoolean : TString>;
};

/** The parameters that narrow the picked samples. They mean the same on every route. */
export const Narrowing = Type.Object(
  Object.fromEntries(
    NARROWING_FIELDS.map(([name, { description, text }]) => {
      return [name, Type.Optional(text ? Type.String({ ...text.bounds, description }) : Type.Boolean({ description }))];
    }),
  ) as NarrowingSchemas,
);
export type Narrowing = Static<typeof Narrowing>;

/** The parameters of every route about samples. */
export const selectionParameters = { ...seriesParameters, ...Narrowing.properties };

export const SelectionQuery = Type.Object(selectionParameters);
export type SelectionQuery = Static<typeof SelectionQuery>;

export { GROUPINGS };
export const Grouping = Type.Enum(GROUPINGS, {
  description:
    'What a row stands for. `class` is the allocated or locked class. `activity` is application, JIT, GC, other JVM work or profiler. `endpoint` and those after it are tags. Default: `function`.',
});
export type Grouping = Static<typeof Grouping>;

export const Version = Type.String({
  description:
    'Present if releases in the selection have the function on different lines: the newest that has it as here.',
});

export const trimmedField = {
  trimmed: Type.Optional(
    Type.Number({ description: 'Weight whose deeper frames summaries did not keep. No weight reads low by more.' }),
  ),
};
export const SelectionTotal = Type.Number({ description: 'Weight of the whole selection, before `pool` and `focus`.' });

/** Where a row's code is. */
export const placeFields = {
  file: Type.Optional(Type.String({ description: 'The source file, if known.' })),
  function: Type.Optional(Type.String({ description: 'With `by=line`: the function that holds the line.' })),
  line: Type.Optional(Type.Number({ description: 'With `by=line`: its number, or 0 if unknown.' })),
  version: Type.Optional(Version),
};

export const Kind = Type.Enum(FRAME_KINDS, {
  description:
    '`marker` stands for missing frames; `thread` and the kinds after it are tags, which take no self weight.',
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
  isUntimed: Type.Optional(
    Type.Boolean({ description: 'It holds a file that does not say how long it took, so it has no rate.' }),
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
