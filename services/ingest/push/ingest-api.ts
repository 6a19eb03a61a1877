import { type Static, type TOptional, type TString, Type } from 'typebox';

const optional = (description: string): TOptional<TString> => Type.Optional(Type.String({ description }));

export const IngestQuery = Type.Object({
  name: Type.String({ description: 'The service and its labels: `app{key=value,key=value}`.' }),
  from: optional(
    'When the profile starts: Unix seconds, milliseconds, microseconds or nanoseconds. Default: its own time.',
  ),
  until: optional('When it ends.'),
  format: optional('`pprof`, `jfr`, `folded` or `lines`. Default: told by the content.'),
  sampleRate: optional('Samples a second, of text and of recordings that do not say. Default: 100.'),
  units: optional(
    'Of text whose name has no type: `samples` (the default), `nanoseconds`, `bytes`, `objects`, `goroutines`, `lock_nanoseconds` or `lock_samples`.',
  ),
  aggregationType: optional('`average` says that `bytes` or `objects` are in use, and not allocated.'),
  spyName: optional('Stored as the label `pyroscope_spy`.'),
});
export type IngestQuery = Static<typeof IngestQuery>;
