import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Type } from 'typebox';
import { READ } from '../../../runtime/access/needs.ts';
import { listTypes } from '../../../store/catalog.ts';
import { LabelsAnswer, LabelsQuery, ServicesAnswer, TypesAnswer } from '../api/catalog.ts';
import { SelectionQuery } from '../api/common.ts';
import { ExportQuery } from '../api/export.ts';
import { FlameGraphAnswer, FlameGraphQuery } from '../api/flamegraph.ts';
import { FunctionAnswer, FunctionQuery, FunctionsAnswer, FunctionsQuery, LinesAnswer } from '../api/functions.ts';
import { TimelineAnswer, TimelineQuery } from '../api/timeline.ts';
import type { Api, QueryContext } from '../context.ts';

const config = { access: READ };

const ACCEPTS_GZIP = /\bgzip\b(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))/i;
const gzipInTransit = promisify(gzip);

const EXPORT_FILES = {
  collapsed: { contentType: 'text/plain; charset=utf-8', extension: 'collapsed' },
  pprof: { contentType: 'application/octet-stream', extension: 'pb.gz' },
  speedscope: { contentType: 'application/json', extension: 'speedscope.json' },
  csv: { contentType: 'text/csv; charset=utf-8', extension: 'csv' },
  html: { contentType: 'text/html; charset=utf-8', extension: 'html' },
};

const ExportAnswer = {
  description:
    "The merged profile, in the type's unit. The headers Fleetflame-From-Ms and Fleetflame-To-Ms give the range that it " +
    'covers, Fleetflame-Trimmed the weight under `[trimmed]`, and Fleetflame-Warnings a URL-encoded JSON list.',
  content: {
    'text/plain': { schema: Type.String() },
    'text/csv': { schema: Type.String() },
    'application/octet-stream': { schema: Type.String({ format: 'binary' }) },
    'application/json': { schema: Type.Unknown() },
  },
};

export function addProfileRoutes(app: Api, { sql, view }: QueryContext): void {
  app.get(
    '/api/v1/types',
    { config, schema: { summary: 'The stored profile types', response: { 200: TypesAnswer } } },
    async ({ grant }) => ({
      types: await listTypes(sql, grant.services),
    }),
  );
  app.get(
    '/api/v1/services',
    {
      config,
      schema: {
        summary: 'Services with their weight, trend and JVMs',
        querystring: SelectionQuery,
        response: { 200: ServicesAnswer },
      },
    },
    ({ query }, reply) => view('services', query, reply),
  );
  app.get(
    '/api/v1/labels',
    {
      config,
      schema: {
        summary: 'The labels of a selection, and their values',
        querystring: LabelsQuery,
        response: { 200: LabelsAnswer },
      },
    },
    ({ query }, reply) => view('labels', query, reply),
  );
  app.get(
    '/api/v1/timeline',
    { config, schema: { summary: 'Weight over time', querystring: TimelineQuery, response: { 200: TimelineAnswer } } },
    ({ query }, reply) => view('timeline', query, reply),
  );
  app.get(
    '/api/v1/flamegraph',
    {
      config,
      schema: { summary: 'The merged call tree', querystring: FlameGraphQuery, response: { 200: FlameGraphAnswer } },
    },
    ({ query }, reply) => view('flamegraph', query, reply),
  );
  app.post(
    '/api/v1/flamegraph',
    {
      config,
      schema: {
        summary: 'The merged call tree, for a `zoom` too long for a URL',
        body: FlameGraphQuery,
        response: { 200: FlameGraphAnswer },
      },
    },
    ({ body }, reply) => view('flamegraph', body, reply),
  );
  app.get(
    '/api/v1/functions',
    {
      config,
      schema: {
        summary: 'Self and total weight of each function',
        querystring: FunctionsQuery,
        response: { 200: FunctionsAnswer },
      },
    },
    ({ query }, reply) => view('functions', query, reply),
  );
  app.get(
    '/api/v1/function',
    {
      config,
      schema: {
        summary: "One function's callers, callees and services",
        querystring: FunctionQuery,
        response: { 200: FunctionAnswer },
      },
    },
    ({ query }, reply) => view('oneFunction', query, reply),
  );
  app.get(
    '/api/v1/function/lines',
    {
      config,
      schema: { summary: "One function's weight by line", querystring: FunctionQuery, response: { 200: LinesAnswer } },
    },
    ({ query }, reply) => view('lines', query, reply),
  );
  app.get(
    '/api/v1/export',
    {
      config,
      // The plugin takes a body that starts like a compressed one, as pprof or "hbase" does, for its own work.
      compress: false,
      schema: { summary: 'The merged profile as a file', querystring: ExportQuery, response: { 200: ExportAnswer } },
    },
    async ({ query, headers }, reply) => {
      const { type, body, fromMs, toMs, trimmed, warnings } = await view('exportProfile', query, reply);
      const { contentType, extension } = EXPORT_FILES[query.format];
      reply.type(contentType).headers({
        'content-disposition': `attachment; filename="${type}.${extension}"`,
        'fleetflame-from-ms': fromMs,
        'fleetflame-to-ms': toMs,
        'fleetflame-trimmed': trimmed,
        'fleetflame-warnings': encodeURIComponent(JSON.stringify(warnings)),
      });
      const file = Buffer.from(body.buffer, body.byteOffset, body.length);
      if (query.format === 'pprof' || !ACCEPTS_GZIP.test(headers['accept-encoding'] ?? '')) return file;
      reply.headers({ 'content-encoding': 'gzip', vary: 'accept-encoding' });
      return gzipInTransit(file, { level: 1 });
    },
  );
}
