import { type Static, Type } from 'typebox';
import { EXPORT_FORMATS } from '../../../profile/formats/export-formats.ts';
import { Grouping, type Narrowing, selectionParameters } from './common.ts';
import type { FlameGraphAnswer } from './flamegraph-schema.ts';
import type { FunctionsAnswer } from './functions-schema.ts';

export const ExportQuery = Type.Object({
  ...selectionParameters,
  format: Type.Enum(EXPORT_FORMATS, {
    default: 'collapsed',
    description: '`csv` is the whole function table. `html` is one page with the flame graph and the table.',
  }),
  by: Type.Optional(Type.Enum(Grouping.enum, { description: 'What a row of `csv` stands for, as in `/functions`.' })),
  threads: Type.Boolean({ default: true, description: 'Keep thread pools: as root frames, or in pprof as a label.' }),
});
export type ExportQuery = Static<typeof ExportQuery>;

/** What an HTML export holds, as JSON, in its element `#profile`. */
export interface ExportedPage {
  query: string;
  type: string;
  narrowing: Narrowing;
  graph: FlameGraphAnswer;
  table: FunctionsAnswer;
}
