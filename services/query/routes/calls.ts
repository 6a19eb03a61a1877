import { READ } from '../../../runtime/access/needs.ts';
import { CallsAnswer, CallsQuery } from '../api/calls.ts';
import type { Api, QueryContext } from '../context.ts';

const config = { access: READ };

export function addCallRoutes(app: Api, { view }: QueryContext): void {
  app.get(
    '/api/v1/calls',
    {
      config,
      schema: {
        summary: 'Calls, total time and percentiles of each probed method',
        querystring: CallsQuery,
        response: { 200: CallsAnswer },
      },
    },
    ({ query }, reply) => view('calls', query, reply),
  );
}
