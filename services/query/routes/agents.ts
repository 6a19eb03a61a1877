import { listAgents } from '../../../store/agents.ts';
import { AgentsAnswer, AgentsQuery } from '../api/agents.ts';
import type { Api, QueryContext } from '../context.ts';

export function addAgentRoutes(app: Api, { sql }: QueryContext): void {
  const schema = {
    summary: 'List hosts and their JVMs, as the daemons last reported them',
    querystring: AgentsQuery,
    response: { 200: AgentsAnswer },
  };
  app.get('/api/v1/agents', { schema }, async ({ query }) => {
    const nowMs = Date.now();
    return { nowMs, ...(await listAgents(sql, query, nowMs)) };
  });
}
