import { openAsBlob, statSync } from 'node:fs';
import { messageOf, UserError } from '../../profile/errors.ts';
import { formatLabel, type Labels } from '../../profile/labels.ts';
import { printable } from '../../profile/printable.ts';
import { formatTime } from '../../profile/time.ts';
import { type ImportAnswer, MAX_IMPORT_BYTES } from '../../services/ingest/import/import-api.ts';
import { type ApiTarget, callApi } from '../api-client.ts';
import { formatWeight } from '../output/text.ts';
import { withProgress } from './upload-progress.ts';

export interface ImportFlags extends ApiTarget {
  service: string;
  label: Labels;
  at?: string;
  type?: string;
  rate?: string;
}

async function contentOf(path: string): Promise<Blob> {
  if (path === '-') return new Response(process.stdin).blob();
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new UserError('There is no such file. To read a pipe, give "-".');
  if (stats.size > MAX_IMPORT_BYTES)
    throw new UserError(`It is larger than ${MAX_IMPORT_BYTES >> 20} MB. Import it in parts.`);
  return openAsBlob(path);
}

function describe(answer: ImportAnswer): string[] {
  const { service, types, skipped, warnings, duplicate, moved, overQuota, fromMs } = answer;
  const weights = types.map(({ type, total, unit }) => `${formatWeight(total, unit)} of ${type}`).join(', ');
  return [
    `${duplicate ? 'a duplicate; already holds' : 'stored'} ${weights} in ${service} at ${formatTime(fromMs)}`,
    ...(moved ? ['its own time is older than retention or in the future, so it ends now'] : []),
    ...(overQuota ? ['the service is past a quota, so some of it is under [over quota] or the label over_quota'] : []),
    ...skipped.map(({ type, reason }) => `left out ${type}. ${reason}`),
    ...warnings,
  ];
}

/** Imports each file by itself: one that fails does not stop the rest. */
export async function importFiles(
  paths: string[],
  { service, label, at, type, rate, ...target }: ImportFlags,
): Promise<void> {
  const parameters = { service, at, type, rate, label: Object.entries(label).map(formatLabel) };
  for (const path of paths) {
    try {
      const response = await withProgress(path, await contentOf(path), (upload) =>
        callApi(target, 'import', parameters, upload),
      );
      for (const line of describe((await response.json()) as ImportAnswer)) console.log(`${path}: ${printable(line)}`);
    } catch (error) {
      console.error(printable(`fleetflame: ${path}: ${messageOf(error)}`));
      process.exitCode = 1;
    }
  }
}
