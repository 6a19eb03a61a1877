import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Type } from 'typebox';
import { EXPORT_FILES } from '../../../profile/formats/export-formats.ts';
import { READ } from '../../../runtime/access/needs.ts';
import { ExportQuery } from '../api/export-schema.ts';
import { exportProfile } from '../views/export-view.ts';
import { route } from './route.ts';

const ACCEPTS_GZIP = /\bgzip\b(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))/i;
const gzipInTransit = promisify(gzip);

/** By default nginx refuses an answer with over 4 KB of headers, and Node.js one with over 16 KB. */
const MAX_WARNINGS_BYTES = 3400;

function warningsHeader(warnings: string[], leftOut = 0): string {
  const rest = `There are ${leftOut} more warnings. "fleetflame top" and /api/v1/functions give all for this selection.`;
  const header = encodeURIComponent(JSON.stringify(leftOut > 0 ? [...warnings, rest] : warnings));
  return header.length <= MAX_WARNINGS_BYTES ? header : warningsHeader(warnings.slice(0, -1), leftOut + 1);
}

export const exportRoute = route({
  method: 'GET',
  path: 'export',
  summary: 'The merged profile as a file',
  access: READ,
  query: ExportQuery,
  file: {
    description:
      "The merged profile, in the type's unit. The headers Fleetflame-From-Ms and Fleetflame-To-Ms give the range that " +
      'it covers, Fleetflame-Total its weight (0 if it is empty), Fleetflame-Trimmed the weight under `[trimmed]`, and ' +
      'Fleetflame-Warnings a URL-encoded JSON list.',
    content: {
      'text/plain': { schema: Type.String() },
      'text/csv': { schema: Type.String() },
      'text/html': { schema: Type.String() },
      'application/octet-stream': { schema: Type.String({ format: 'binary' }) },
      'application/json': { schema: Type.Unknown() },
    },
  },
  // The plugin takes a body that starts like a compressed one, as pprof or "hbase" does, for its own work.
  options: { compress: false },
  view: exportProfile,
  async handle({ query, request, reply, view }) {
    const { type, body, fromMs, toMs, total, trimmed, warnings } = await view(query);
    const { contentType, extension } = EXPORT_FILES[query.format];
    reply.type(contentType).headers({
      'content-disposition': `attachment; filename="${type}.${extension}"`,
      'fleetflame-from-ms': fromMs,
      'fleetflame-to-ms': toMs,
      'fleetflame-total': total,
      'fleetflame-trimmed': trimmed,
      'fleetflame-warnings': warningsHeader(warnings),
    });
    const file = Buffer.from(body.buffer, body.byteOffset, body.length);
    if (query.format === 'pprof' || !ACCEPTS_GZIP.test(request.headers['accept-encoding'] ?? '')) return file;
    reply.headers({ 'content-encoding': 'gzip', vary: 'accept-encoding' });
    return gzipInTransit(file, { level: 1 });
  },
});
