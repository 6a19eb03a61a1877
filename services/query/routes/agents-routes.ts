import { checkWithin } from '../../../profile/access.ts';
import { parseServiceName } from '../../../profile/labels.ts';
import { ADMIN, READ } from '../../../runtime/access/needs.ts';
import { listAgents } from '../../../store/agents.ts';
import { allowAttach, listAttachRefusals } from '../../../store/attach-turns.ts';
import { AgentsAnswer, AgentsQuery, RefusedService } from '../api/agents-schema.ts';
import { route } from './route.ts';

export const agentRoutes = [
  route({
    method: 'GET',
    path: 'agents',
    summary: 'List hosts and their JVMs, as the daemons last reported them',
    access: READ,
    query: AgentsQuery,
    answer: AgentsAnswer,
    async handle({ sql, grant, query }) {
      const nowMs = Date.now();
      const wanted = query.service?.trim();
      const refusals = await listAttachRefusals(sql, grant.services);
      const attachRefusals = refusals.filter(({ service }) => !wanted || service === wanted);
      return { nowMs, attachRefusals, ...(await listAgents(sql, query, nowMs, grant.services)) };
    },
  }),
  route({
    method: 'DELETE',
    path: 'services/:name/attach-refusal',
    summary: 'Let daemons attach to a service again, after one of its JVMs died during an attach',
    access: ADMIN,
    params: RefusedService,
    status: 204,
    async handle({ sql, grant, params, request }) {
      const service = parseServiceName(params.name);
      checkWithin(grant.services, service);
      await allowAttach(sql, service);
      request.log.info({ service, author: grant.name, address: request.ip }, 'attaching is allowed again');
    },
  }),
];
