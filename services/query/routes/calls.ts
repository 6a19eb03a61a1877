import { CallsAnswer, CallsQuery } from '../api/calls.ts';
import type { Api, QueryContext } from '../context.ts';

export function addCallRoutes(app: Api, { view }: QueryContext): void {
  app.get(
    '/api/v1/calls',
    {
      schema: {
        summary: 'Calls, total time and percentiles of each probed method',
        querystring: CallsQuery,
        response: { 200: CallsAnswer },
      },
    },
    ({ query }, reply) => view('calls', query, reply),
  );
}
