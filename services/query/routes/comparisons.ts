import { parseTimeMs } from '../../../profile/time.ts';
import { listFindings } from '../../../store/compare/findings.ts';
import { DiffAnswer, DiffQuery } from '../api/diff.ts';
import { FindingsAnswer, FindingsQuery } from '../api/findings.ts';
import type { Api, QueryContext } from '../context.ts';

export function addComparisonRoutes(app: Api, { sql, view }: QueryContext): void {
  const diff = {
    summary: 'What costs more or less than in a base, and what is noise',
    querystring: DiffQuery,
    response: { 200: DiffAnswer },
  };
  app.get('/api/v1/diff', { schema: diff }, ({ query }, reply) => view('diff', query, reply));

  const findings = {
    summary: 'Releases that cost more, and JVMs that stand apart from their peers',
    querystring: FindingsQuery,
    response: { 200: FindingsAnswer },
  };
  app.get('/api/v1/findings', { schema: findings }, ({ query: { from, to, ...filter } }) =>
    listFindings(sql, {
      ...filter,
      fromMs: from === undefined ? 0 : parseTimeMs('from', from, Date.now()),
      toMs: to === undefined ? Number.MAX_SAFE_INTEGER : parseTimeMs('to', to, Date.now()),
    }),
  );
}
