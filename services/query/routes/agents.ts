import { Type } from 'typebox';
import { checkWithin } from '../../../profile/access.ts';
import { parseServiceName } from '../../../profile/labels.ts';
import { ADMIN, READ } from '../../../runtime/access/needs.ts';
import { listAgents } from '../../../store/agents.ts';
import { allowAttach, listAttachRefusals } from '../../../store/attach-turns.ts';
import { AgentsAnswer, AgentsQuery, RefusedService } from '../api/agents.ts';
import type { Api, QueryContext } from '../context.ts';

export function addAgentRoutes(app: Api, { sql }: QueryContext): void {
  const schema = {
    summary: 'List hosts and their JVMs, as the daemons last reported them',
    querystring: AgentsQuery,
    response: { 200: AgentsAnswer },
  };
  app.get('/api/v1/agents', { config: { access: READ }, schema }, async ({ query, grant }) => {
    const nowMs = Date.now();
    const wanted = query.service?.trim();
    const refusals = await listAttachRefusals(sql, grant.services);
    const attachRefusals = refusals.filter(({ service }) => !wanted || service === wanted);
    return { nowMs, attachRefusals, ...(await listAgents(sql, query, nowMs, grant.services)) };
  });
  app.delete(
    '/api/v1/services/:name/attach-refusal',
    {
      config: { access: ADMIN },
      schema: {
        summary: 'Let daemons attach to a service again, after one of its JVMs died during an attach',
        params: RefusedService,
        response: { 204: Type.Null() },
      },
    },
    async ({ params, grant, log, ip }, reply) => {
      const service = parseServiceName(params.name);
      checkWithin(grant.services, service);
      await allowAttach(sql, service);
      log.info({ service, author: grant.name, address: ip }, 'attaching is allowed again');
      return reply.status(204).send(null);
    },
  );
}
