import { parseTimeMs } from '../../../profile/time.ts';
import { READ } from '../../../runtime/access/needs.ts';
import { listFindings } from '../../../store/compare/findings.ts';
import { DiffAnswer, DiffQuery } from '../api/diff.ts';
import { FindingsAnswer, FindingsQuery } from '../api/findings.ts';
import type { Api, QueryContext } from '../context.ts';

const config = { access: READ };

export function addComparisonRoutes(app: Api, { sql, view }: QueryContext): void {
  const diff = {
    summary: 'What costs more or less than in a base, and what is noise',
    querystring: DiffQuery,
    response: { 200: DiffAnswer },
  };
  app.get('/api/v1/diff', { config, schema: diff }, ({ query }, reply) => view('diff', query, reply));

  const findings = {
    summary: 'Releases that cost more, and JVMs that stand apart from their peers',
    querystring: FindingsQuery,
    response: { 200: FindingsAnswer },
  };
  app.get('/api/v1/findings', { config, schema: findings }, ({ query: { from, to, ...filter }, grant }) =>
    listFindings(
      sql,
      {
        ...filter,
        fromMs: from === undefined ? 0 : parseTimeMs('from', from, Date.now()),
        toMs: to === undefined ? Number.MAX_SAFE_INTEGER : parseTimeMs('to', to, Date.now()),
      },
      grant.services,
    ),
  );
}
