import { type Command, Option } from 'commander';
import { UserError } from '../profile/errors.ts';
import { type Labels, parseServiceName } from '../profile/labels.ts';
import { formatTime } from '../profile/time.ts';
import { MARK_KINDS, type Mark, type MarksAnswer, type SavedNote } from '../services/query/api/marks.ts';
import { withApiAccess } from './access-options.ts';
import { type ApiTarget, callApi, getJson, sendJson, splitTarget } from './api-client.ts';
import { printColumns } from './columns.ts';
import { examples } from './host-commands.ts';
import { labelOption, wholeNumber } from './options.ts';
import { printWarnings } from './text.ts';

type NoteFlags = ApiTarget & { at?: string; label: Labels; delete?: number };
type MarksFlags = ApiTarget & { from?: string; to?: string; kind?: string; limit: number; json?: true };

async function note(service: string, text: string | undefined, flags: NoteFlags): Promise<void> {
  const [target, { at, label: labels, delete: id }] = splitTarget(flags);
  const route = `services/${encodeURIComponent(parseServiceName(service))}/notes`;
  if ((text === undefined) === (id === undefined)) throw new UserError("Give either the note's text or --delete.");
  if (id === undefined) {
    const saved = await sendJson<SavedNote>(target, 'POST', route, { text, at, labels });
    console.log(`Note ${saved.id} is at ${formatTime(saved.atMs)}.`);
  } else {
    await callApi(target, `${route}/${id}`, {}, { method: 'DELETE' });
    console.log(`Note ${id} is deleted.`);
  }
}

function rowsOf({ kind, count, events }: Mark): string[][] {
  const rows = events.map(({ atMs, service, id, sentence }) => [
    formatTime(atMs),
    service,
    id === undefined ? kind : `${kind} ${id}`,
    sentence,
  ]);
  const last = rows[rows.length - 1];
  if (count > events.length) last[3] += ` (${count - events.length} more like it follow; raise --limit)`;
  return rows;
}

async function marks(query: string, flags: MarksFlags): Promise<void> {
  const [target, { json, ...parameters }] = splitTarget(flags);
  const answer = await getJson<MarksAnswer>(target, 'marks', { query, ...parameters });
  const rows = answer.marks.flatMap(rowsOf).sort(([a], [b]) => a.localeCompare(b));
  if (json) console.log(JSON.stringify(answer, undefined, 2));
  else if (rows.length > 0) printColumns(['TIME', 'SERVICE', 'KIND', 'WHAT'], rows);
  else console.log(`Nothing is marked from ${formatTime(answer.fromMs)} to ${formatTime(answer.toMs)}.`);
  printWarnings(answer.warnings);
}

export function addMarkCommands(program: Command): void {
  withApiAccess(program.command('marks'), 'read')
    .description('list starts and exits of JVMs, releases and notes')
    .argument('[query]', 'only its selector counts, as in cpu{service_name="checkout"}', 'cpu')
    .option('--from <time>', 'now-1h, RFC 3339, or Unix seconds or milliseconds (default: an hour before --to)')
    .option('--to <time>', 'the end, not included (default: now)')
    .addOption(new Option('--kind <kind>', 'list only these').choices(MARK_KINDS))
    .option('--limit <count>', 'most to list of those that are alike and close in time', wholeNumber(1, 1000), 10)
    .option('--json', "print the API's answer")
    .addHelpText('after', examples(`fleetflame marks 'cpu{service_name="checkout"}' --kind exit --from now-1d`))
    .action(marks);

  withApiAccess(program.command('note'), 'ingest, or admin for --delete')
    .description("mark a moment on a service's timeline, such as a deploy or a changed flag")
    .argument('<service>', 'its name')
    .argument('[text]', 'what happened')
    .option('--at <time>', 'now-10m, RFC 3339, or Unix seconds or milliseconds (default: now)')
    .addOption(labelOption('hide it from selectors that ask for another value of this label'))
    .option('--delete <id>', 'delete this note; "fleetflame marks" lists ids', wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .addHelpText(
      'after',
      examples(
        'fleetflame note checkout "Turned on the new cache" --label env=prod',
        'fleetflame note checkout --delete 7',
      ),
    )
    .action(note);
}
