import { Type } from 'typebox';
import { checkWithin } from '../../../profile/access.ts';
import { quote, UserError } from '../../../profile/errors.ts';
import { parseServiceName } from '../../../profile/labels.ts';
import { INGEST } from '../../../runtime/access/needs.ts';
import { drainRefusedBodies } from '../../../runtime/foreign-routes.ts';
import type { Api } from '../../../runtime/http.ts';
import { ImportAnswer, ImportQuery, MAX_IMPORT_BYTES } from './import-api.ts';
import type { ImportSettings } from './import-thread.ts';
import { Uploads } from './uploads.ts';

const PARAMETERS = Object.keys(ImportQuery.properties);
const RAW_BODY = { content: { 'application/octet-stream': { schema: Type.String({ format: 'binary' }) } } };

/** Returns what other routes that take profiles must share with it. */
export function addImportRoute(app: Api, settings: ImportSettings): Uploads {
  const uploads = new Uploads(settings);
  app.register(async (scope: Api) => {
    scope.addHook('onClose', () => uploads.thread.stop());
    scope.addHook('onRequest', async (request) => {
      // What a misspelt parameter leaves out could not be added once the profile is stored.
      const unknown = Object.keys(request.query as object).find((name) => !PARAMETERS.includes(name));
      if (unknown) throw new UserError(`There is no parameter ${quote(unknown)}. Use ${PARAMETERS.join(', ')}.`);
    });
    uploads.acceptRawBodies(scope);
    drainRefusedBodies(scope);
    scope.post(
      '/api/v1/import',
      {
        bodyLimit: MAX_IMPORT_BYTES,
        // Documented apart from the schema, which would try to validate the bytes.
        config: {
          access: INGEST,
          swaggerTransform: ({ schema, url }) => ({ url, schema: { ...schema, body: RAW_BODY } }),
        },
        schema: {
          summary: 'Store a JFR recording, a pprof profile or collapsed text, gzipped or not',
          querystring: ImportQuery,
          response: { 200: ImportAnswer },
        },
      },
      ({ body, query, grant }) => {
        checkWithin(grant.services, parseServiceName(query.service));
        const bytes = body as Buffer<ArrayBuffer>;
        return uploads.thread.run('importFile', { body: bytes, parameters: query }, undefined, [bytes.buffer]);
      },
    );
  });
  return uploads;
}
