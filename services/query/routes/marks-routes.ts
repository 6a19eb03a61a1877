import { UserError } from '../../../profile/errors.ts';
import { canonicalLabels, checkLabels } from '../../../profile/labels.ts';
import { DAY_MS, formatTime, parseTimeMs } from '../../../profile/time.ts';
import { INGEST, SAVE_DASHBOARD } from '../../../runtime/access/needs.ts';
import { deleteNote, insertNote } from '../../../store/notes.ts';
import type { Service } from '../../../store/services.ts';
import { MAX_NOTE_LENGTH, MarksAnswer, MarksQuery, NoteDraft, NoteId, SavedNote } from '../api/marks-schema.ts';
import { ServiceName } from '../api/storage-schema.ts';
import { marks } from '../views/marks-view.ts';
import { route, viewRoute } from './route.ts';
import { serviceToChange } from './storage-routes.ts';

const MAX_NOTE_LABELS = 8;

function checkedNote({ text: written, at = 'now', labels = {} }: NoteDraft, service: Service, nowMs: number) {
  // Scripts pass commit messages, with their line breaks.
  const text = written.trim().replace(/\s+/g, ' ');
  if (text === '' || text.length > MAX_NOTE_LENGTH || /\p{Cc}|\p{Cs}/u.test(text)) {
    throw new UserError(`A note needs 1 to ${MAX_NOTE_LENGTH} characters, none of them a control character.`);
  }
  const atMs = parseTimeMs('at', at, nowMs);
  const earliestMs = nowMs - service.dayDays * DAY_MS;
  if (atMs < Math.max(earliestMs, service.daysFromMs) || atMs > nowMs + DAY_MS) {
    throw new UserError(
      `A note cannot be at ${formatTime(atMs)}. Give a time that the service's history still covers, and at most a day ahead.`,
    );
  }
  if (Object.keys(labels).length > MAX_NOTE_LABELS)
    throw new UserError(`A note has at most ${MAX_NOTE_LABELS} labels.`);
  checkLabels(labels);
  return { text, atMs, labels: canonicalLabels(labels) };
}

export const markRoutes = [
  viewRoute({
    path: 'marks',
    summary: 'Starts and exits of JVMs, releases and notes',
    query: MarksQuery,
    answer: MarksAnswer,
    view: marks,
    readsNoStacks: () => true,
  }),
  route({
    method: 'POST',
    path: 'services/:name/notes',
    summary: "Mark a moment on a service's timeline",
    access: INGEST,
    params: ServiceName,
    body: NoteDraft,
    isStrict: true,
    answer: SavedNote,
    status: 201,
    async handle(call) {
      const service = await serviceToChange(call);
      const note = checkedNote(call.body, service, Date.now());
      return insertNote(call.sql, service.id, { ...note, author: call.grant.name });
    },
  }),
  route({
    method: 'DELETE',
    path: 'services/:name/notes/:id',
    summary: 'Delete a note',
    access: SAVE_DASHBOARD,
    params: NoteId,
    status: 204,
    async handle(call) {
      const { id } = call.params;
      if (await deleteNote(call.sql, (await serviceToChange(call)).id, id)) return;
      throw new UserError(`The service has no note ${id}. /api/v1/marks lists them.`, 'not-found');
    },
  }),
];
