import { useMutation } from '@tanstack/react-query';
import { type LucideIcon, MessageSquare, Play, Square, Trash2, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { EXIT_CAUSES, isExitCause, NORMAL_EXITS } from '../../profile/exit-causes.ts';
import type { Mark, MarkedEvent } from '../../services/query/api/marks-schema.ts';
import { IconButton } from '../components/controls.tsx';
import { PathLink } from '../components/link.tsx';
import { Popover } from '../components/popover.tsx';
import { apiUrl, queryClient, request, useApi } from '../lib/api.ts';
import { formatCount, formatDateTime, plural } from '../lib/format.ts';
import { serviceOf } from '../lib/query-text.ts';
import type { Selection } from '../lib/use-selection.ts';

const POINTS = 80;
const LISTED_EVENTS = 5;
/** Marks that are closer than this share a button. */
const BUTTON_PX = 24;

/** Most pressing first: a shared button looks like the first of these that it holds. */
const LOOKS: { tone: string; icon: LucideIcon; fits(mark: Mark): boolean }[] = [
  { tone: 'bad', icon: X, fits: ({ kind, cause = '' }) => kind === 'exit' && !NORMAL_EXITS.includes(cause) },
  { tone: 'noted', icon: MessageSquare, fits: ({ kind }) => kind === 'note' },
  { tone: 'usual', icon: Play, fits: ({ kind }) => kind === 'start' },
  { tone: 'usual', icon: Square, fits: () => true },
];

function titleOf({ kind, cause = '', count }: Mark): string {
  return plural(count, kind) + (isExitCause(cause) ? ` (${EXIT_CAUSES[cause].title})` : '');
}

/** Joins the marks that would overlap, and among them those that are alike. */
function clustered(marks: Mark[], placeOf: (atMs: number) => number): { leftPx: number; marks: Mark[] }[] {
  const clusters: { leftPx: number; marks: Mark[] }[] = [];
  for (const mark of marks) {
    const leftPx = placeOf(mark.atMs);
    if (leftPx - (clusters.at(-1)?.leftPx ?? -BUTTON_PX) >= BUTTON_PX) clusters.push({ leftPx, marks: [] });
    const near = clusters[clusters.length - 1].marks;
    const alike = near.find(({ kind, cause }) => kind === mark.kind && cause === mark.cause);
    if (!alike) near.push({ ...mark });
    else {
      alike.count += mark.count;
      alike.events = [...alike.events, ...mark.events].slice(0, 2 * LISTED_EVENTS);
    }
  }
  return clusters;
}

function EventRow({ event, kind }: { event: MarkedEvent; kind: Mark['kind'] }): ReactNode {
  const { atMs, service, sentence, link, id, author } = event;
  const removal = useMutation({
    mutationFn: () => request(apiUrl(`services/${encodeURIComponent(service)}/notes/${id}`), { method: 'DELETE' }),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ['marks'] }),
  });
  const lastProfile = link?.startsWith('/memory') ? 'What its heap held' : 'Its last minutes';
  return (
    <li>
      <span className="note">{[formatDateTime(atMs), author].filter(Boolean).join(' · ')}</span>
      <span>
        {sentence} {link && <PathLink path={link}>{kind === 'exit' ? lastProfile : 'Its first minutes'}</PathLink>}
        {removal.error && <span className="error">{removal.error.message}</span>}
      </span>
      {id !== undefined && (
        <IconButton icon={Trash2} label="Delete the note" className="quiet" onClick={() => removal.mutate()} />
      )}
    </li>
  );
}

function MarkList({ marks, warnings }: { marks: Mark[]; warnings: string[] }): ReactNode {
  return (
    <div className="mark-list">
      {marks.map((mark) => (
        <section key={`${mark.kind} ${mark.cause}`}>
          <strong>{titleOf(mark)}</strong>
          <ul>
            {mark.events.map((event) => (
              <EventRow key={`${event.id} ${event.instance} ${event.atMs}`} event={event} kind={mark.kind} />
            ))}
          </ul>
          {mark.count > mark.events.length && (
            <p className="note">And {formatCount(mark.count - mark.events.length)} more. A shorter range parts them.</p>
          )}
        </section>
      ))}
      {warnings.length > 0 && <p className="note">{warnings.join(' ')}</p>}
    </div>
  );
}

interface EventMarksProps {
  selection: Selection;
  /** The chart's buckets, and where the first starts and the last ends. */
  edgesMs: number[];
  spanPx: [start: number, end: number];
}

/** The starts, exits and notes of one service, along the foot of its chart. Releases have lines of their own. */
export function EventMarks({ selection: { query, from, to }, edgesMs, spanPx }: EventMarksProps): ReactNode {
  const enabled = serviceOf(query) !== undefined;
  const { data, isPlaceholderData } = useApi(
    'marks',
    { query, from, to, points: POINTS, limit: LISTED_EVENTS },
    { enabled },
  );
  if (!enabled || !data || isPlaceholderData) return null;
  const [fromMs] = edgesMs;
  const toMs = edgesMs[edgesMs.length - 1];
  const shown = data.marks.filter(({ kind, atMs }) => kind !== 'release' && atMs >= fromMs && atMs <= toMs);
  if (shown.length === 0) return null;
  const placeOf = (atMs: number): number => spanPx[0] + ((spanPx[1] - spanPx[0]) * (atMs - fromMs)) / (toMs - fromMs);
  return (
    <ul className="event-marks" aria-label="Starts, exits and notes">
      {clustered(shown, placeOf).map(({ leftPx, marks }) => {
        const { tone, icon: Icon } = LOOKS.find(({ fits }) => marks.some(fits)) ?? LOOKS[0];
        return (
          <li key={marks[0].atMs} className={tone} style={{ left: leftPx }}>
            <Popover label={marks.map(titleOf).join(', ')} button={<Icon />}>
              {() => <MarkList marks={marks} warnings={data.warnings} />}
            </Popover>
          </li>
        );
      })}
    </ul>
  );
}
