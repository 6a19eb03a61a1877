import { type Static, Type } from 'typebox';
import { EXIT_CAUSES } from '../../../profile/exit-causes.ts';
import { rangeFields, seriesParameters } from './common.ts';
import { ServiceName } from './storage-schema.ts';

export const MARK_KINDS = ['start', 'exit', 'release', 'note'] as const;
export const MAX_NOTE_LENGTH = 500;

export const MarksQuery = Type.Object({
  ...seriesParameters,
  kind: Type.Optional(Type.Enum(MARK_KINDS, { description: 'Keep only marks of this kind.' })),
  points: Type.Integer({
    minimum: 1,
    maximum: 400,
    default: 100,
    description: 'The range is cut into this many steps. Events of one kind and cause in one step make one mark.',
  }),
  limit: Type.Integer({ minimum: 1, maximum: 1000, default: 10, description: 'Most events to list for each mark.' }),
});
export type MarksQuery = Static<typeof MarksQuery>;

const MarkedEvent = Type.Object({
  atMs: Type.Number(),
  service: Type.String(),
  sentence: Type.String({ description: "What happened, or the note's text." }),
  instance: Type.Optional(Type.String({ description: 'The JVM that started or ended.' })),
  id: Type.Optional(Type.Number({ description: "A note's id." })),
  author: Type.Optional(Type.String({ description: 'The name of the token that wrote the note.' })),
  link: Type.Optional(
    Type.String({
      description: "A path in the dashboard: the JVM's first or last profile, or a release against the one before.",
    }),
  ),
});
export type MarkedEvent = Static<typeof MarkedEvent>;

const Mark = Type.Object({
  kind: Type.Enum(MARK_KINDS),
  cause: Type.Optional(Type.String({ description: `Of an exit: ${Object.keys(EXIT_CAUSES).join(', ')}.` })),
  atMs: Type.Number({ description: 'The time of its first event.' }),
  count: Type.Number({ description: 'Its events, before the limit.' }),
  events: Type.Array(MarkedEvent, { description: 'Oldest first.' }),
});
export type Mark = Static<typeof Mark>;

export const MarksAnswer = Type.Object({
  ...rangeFields,
  marks: Type.Array(Mark, { description: 'Oldest first.' }),
  warnings: Type.Array(Type.String()),
});
export type MarksAnswer = Static<typeof MarksAnswer>;

const Labels = Type.Record(Type.String(), Type.String(), {
  description: 'Such as `env`. A selector that asks for another value of one does not show the note.',
});

export const NoteDraft = Type.Object({
  text: Type.String({ description: `One line of up to ${MAX_NOTE_LENGTH} characters.` }),
  at: Type.Optional(Type.String({ description: 'Its time, in the forms of `from`. Default: now.' })),
  labels: Type.Optional(Labels),
});
export type NoteDraft = Static<typeof NoteDraft>;

export const SavedNote = Type.Object({
  id: Type.Number(),
  atMs: Type.Number(),
  text: Type.String(),
  labels: Labels,
  author: Type.String(),
});
export type SavedNote = Static<typeof SavedNote>;

export const NoteId = Type.Object({
  ...ServiceName.properties,
  id: Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER }),
});
