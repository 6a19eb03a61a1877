import { expect } from 'vitest';
import { callApi } from '../../cli/api-client.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import type { Reach, RuleAnswer, RuleDraft } from '../../services/query/api/rules-schema.ts';
import { noFunctions, type Server } from '../support/server.ts';

export async function sendJson(server: Server, method: string, route: string, body: unknown) {
  const init = { method, body: JSON.stringify(body), headers: { 'content-type': 'application/json' } };
  return (await callApi(server.url, route, {}, init)).json();
}

export function addRule(server: Server, draft: RuleDraft) {
  return sendJson(server, 'POST', 'rules', draft) as Promise<RuleAnswer>;
}

export function switchSampling(server: Server, service: string, sampling: 'on' | 'off') {
  return sendJson(server, 'PUT', 'sampling', { service, sampling });
}

/** For waiting until the JVMs of a rule stand some way, each given as `STANDING: REASON`. */
export function standings(server: Server, id: number) {
  return expect.poll(async () =>
    (await server.get<Reach>(`rules/${id}`)).jvms.map((jvm) => `${jvm.standing}: ${jvm.reason}`),
  );
}

/** Windows that start after `fromMs` count. */
export async function totalOf(server: Server, query: string, fromMs?: number) {
  return (await server.get<FunctionsAnswer>('functions', { query, from: fromMs, to: 'now+1m' }).catch(noFunctions))
    .total;
}
