import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { messageOf, UserError } from '../../profile/errors.ts';
import { splitByIdle } from '../../profile/idle-time.ts';
import { printableLines } from '../../profile/printable.ts';
import { LABEL_TAGS } from '../../profile/tags.ts';
import type { ExportQuery } from '../../services/query/api/export-schema.ts';
import { type ApiTarget, callApi, splitTarget } from '../api-client.ts';
import { selectionLink } from '../output/links.ts';
import { printWarnings } from '../output/text.ts';
import { sourcesOf } from './profile-sources.ts';

export type ExportFlags = Omit<ExportQuery, 'query'> & ApiTarget & { output?: string; file?: string[] };
type Exported = { response: Response; warnings: string[]; link?: string };

async function fromServer(target: ApiTarget, parameters: ExportQuery): Promise<Exported> {
  const response = await callApi(target, 'export', parameters);
  const [fromMs, toMs] = ['from', 'to'].map((end) => Number(response.headers.get(`fleetflame-${end}-ms`)));
  return {
    response,
    warnings: JSON.parse(decodeURIComponent(response.headers.get('fleetflame-warnings') ?? '[]')),
    link: selectionLink(
      target,
      '/explore',
      parameters,
      { fromMs, toMs },
      { by: parameters.by, idle: splitByIdle(parameters.query) && 1 },
    ),
  };
}

async function fromFiles(files: string[], parameters: ExportQuery): Promise<Exported> {
  const { FileSelection } = await import('./file-selection.ts');
  const { exportOf } = await import('../../services/query/views/export-view.ts');
  const { body, warnings } = await exportOf(
    // Only pprof has a place for these tags that is no frame.
    new FileSelection(files, parameters, parameters.format === 'pprof' ? LABEL_TAGS : []),
    { ...parameters, threads: true },
    () => {},
  );
  return { response: new Response(body), warnings };
}

export async function exportCommand(
  argument: string | undefined,
  { output, file, ...flags }: ExportFlags,
): Promise<void> {
  const isForTerminal = !output && process.stdout.isTTY;
  if (isForTerminal && ['pprof', 'html'].includes(flags.format)) {
    throw new UserError(`A terminal cannot show ${flags.format}. Name a file with --output.`);
  }
  const { query, files } = sourcesOf(argument, file);
  const [target, rest] = splitTarget(flags);
  const parameters = { query, ...rest };
  const { response, warnings, link } = await (files.length > 0
    ? fromFiles(files, parameters)
    : fromServer(target, parameters));
  const content = isForTerminal ? [printableLines(await response.text())] : (response.body ?? []);
  await pipeline(content, output ? createWriteStream(output) : process.stdout).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw new UserError(`The export was not written whole: ${messageOf(error)}`);
  });
  printWarnings(warnings);
  if (link) console.error(link);
}
