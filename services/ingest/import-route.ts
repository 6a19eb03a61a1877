import { Type } from 'typebox';
import { quote, UserError } from '../../profile/errors.ts';
import type { Api } from '../../runtime/http.ts';
import { ThreadPool } from '../../runtime/threads.ts';
import { ImportAnswer, ImportQuery, MAX_IMPORT_BYTES } from './import-api.ts';
import type { ImportSettings, ImportTasks } from './import-thread.ts';

/** Bodies that may wait in memory at once. One of unknown length counts as the largest allowed. */
const MAX_HELD_BYTES = 3 * MAX_IMPORT_BYTES;

const PARAMETERS = Object.keys(ImportQuery.properties);
const RAW_BODY = { content: { 'application/octet-stream': { schema: Type.String({ format: 'binary' }) } } };

export function addImportRoute(app: Api, settings: ImportSettings): void {
  const thread = new ThreadPool<ImportTasks>(new URL('import-thread.js', import.meta.url), settings, {
    threads: 1,
    tasksPerThread: 1,
  });
  let heldBytes = 0;

  app.register(async (scope: Api) => {
    scope.addHook('onClose', () => thread.stop());
    scope.addHook('onRequest', async (request, reply) => {
      // What a misspelt parameter leaves out could not be added once the profile is stored.
      const unknown = Object.keys(request.query as object).find((name) => !PARAMETERS.includes(name));
      if (unknown) throw new UserError(`There is no parameter ${quote(unknown)}. Use ${PARAMETERS.join(', ')}.`);
      const bytes = Math.min(MAX_IMPORT_BYTES, Number(request.headers['content-length'] ?? MAX_IMPORT_BYTES));
      if (heldBytes + bytes > MAX_HELD_BYTES)
        throw new UserError('Too many imports are under way. Try again shortly.', 'unavailable');
      heldBytes += bytes;
      reply.raw.once('close', () => {
        heldBytes -= bytes;
      });
    });
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
    scope.post(
      '/api/v1/import',
      {
        bodyLimit: MAX_IMPORT_BYTES,
        // Documented apart from the schema, which would try to validate the bytes.
        config: { swaggerTransform: ({ schema, url }) => ({ url, schema: { ...schema, body: RAW_BODY } }) },
        schema: {
          summary: 'Store a pprof profile or collapsed text, gzipped or not',
          querystring: ImportQuery,
          response: { 200: ImportAnswer },
        },
      },
      ({ body, query }) =>
        thread.run('importFile', { body: Buffer.isBuffer(body) ? body : new Uint8Array(), parameters: query }),
    );
  });
}
