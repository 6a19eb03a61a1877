import { READ } from '../../../runtime/access/needs.ts';
import { listAgents } from '../../../store/agents.ts';
import { AgentsAnswer, AgentsQuery } from '../api/agents.ts';
import type { Api, QueryContext } from '../context.ts';

export function addAgentRoutes(app: Api, { sql }: QueryContext): void {
  const schema = {
    summary: 'List hosts and their JVMs, as the daemons last reported them',
    querystring: AgentsQuery,
    response: { 200: AgentsAnswer },
  };
  app.get('/api/v1/agents', { config: { access: READ }, schema }, async ({ query, grant }) => {
    const nowMs = Date.now();
    return { nowMs, ...(await listAgents(sql, query, nowMs, grant.services)) };
  });
}
