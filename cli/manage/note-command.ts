import type { Command } from 'commander';
import { UserError } from '../../profile/errors.ts';
import { type Labels, parseServiceName } from '../../profile/labels.ts';
import { formatTime } from '../../profile/time.ts';
import type { SavedNote } from '../../services/query/api/marks-schema.ts';
import { withApiAccess } from '../access-options.ts';
import { type ApiTarget, callApi, sendJson, splitTarget } from '../api-client.ts';
import { examples } from '../host/host-commands.ts';
import { labelOption, wholeNumber } from '../options.ts';

type NoteFlags = ApiTarget & { at?: string; label: Labels; delete?: number };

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

export function addNoteCommand(program: Command): void {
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
