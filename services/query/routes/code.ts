import { READ } from '../../../runtime/access/needs.ts';
import { CodeAnswer, CodeQuery, SightingsAnswer, SightingsQuery } from '../api/code.ts';
import type { Api, QueryContext } from '../context.ts';

const config = { access: READ };

export function addCodeRoutes(app: Api, { view }: QueryContext): void {
  app.get(
    '/api/v1/code',
    {
      config,
      schema: {
        summary: 'Cost by library or package, and by origin',
        querystring: CodeQuery,
        response: { 200: CodeAnswer },
      },
    },
    ({ query }, reply) => view('code', query, reply),
  );
  app.get(
    '/api/v1/code/sightings',
    {
      config,
      schema: {
        summary: 'The services seen running a package, class or method',
        querystring: SightingsQuery,
        response: { 200: SightingsAnswer },
      },
    },
    ({ query }, reply) => view('sightings', query, reply),
  );
}
