import type { FastifyRequest, RouteShorthandOptions } from 'fastify';
import { Type } from 'typebox';
import { quote, UserError } from '../../../profile/errors.ts';
import { checkServiceName } from '../../../profile/labels.ts';
import { listRunningJvms } from '../../../store/agents.ts';
import { type Origin, readLog } from '../../../store/control/changes.ts';
import {
  type ControlState,
  pollRevision,
  readControl,
  removeRule,
  ruleNotFound,
  saveRule,
} from '../../../store/control/rules.ts';
import { listStops, resumeSampling, stopSampling } from '../../../store/control/stops.ts';
import type { Sql } from '../../../store/database.ts';
import {
  JvmLimit,
  LogAnswer,
  LogQuery,
  Reach,
  RuleAnswer,
  RuleDraft,
  RuleId,
  RulesAnswer,
  SamplingAnswer,
  SamplingJvmsQuery,
  SamplingSwitch,
} from '../api/rules.ts';
import type { Api, QueryContext } from '../context.ts';
import { FleetReach, previewReach } from '../control/reach.ts';
import { readDraft } from '../control/read-draft.ts';

const RULES = '/api/v1/rules';
const SAMPLING = '/api/v1/sampling';
const JVMS_AFTER_SAVING = 200;

function strictJson(schema: Type.TObject): Pick<RouteShorthandOptions, 'onRequest' | 'preValidation'> {
  const known = Object.keys(schema.properties);
  return {
    // Another site's page may send a form or plain text here unasked, but not JSON.
    onRequest: async ({ headers }) => {
      if (/^application\/json\s*(;|$)/i.test(headers['content-type'] ?? '')) return;
      throw Object.assign(new Error('Not JSON'), { statusCode: 415 });
    },
    // A misspelt "expires" would otherwise make a rule for good.
    preValidation: async ({ body }) => {
      const unknown = body instanceof Object ? Object.keys(body).find((name) => !known.includes(name)) : undefined;
      if (unknown) throw new UserError(`There is no field ${quote(unknown)}. The fields are: ${known.join(', ')}.`);
    },
  };
}

function originOf({ ip }: FastifyRequest, note = ''): Origin {
  return { address: ip, note: note.replace(/[\p{Cc}\p{Cs}]+/gu, ' ').trim() };
}

async function fleetReach(sql: Sql, state: ControlState): Promise<FleetReach> {
  return new FleetReach(state, await listRunningJvms(sql, Date.now()));
}

async function describeRule(sql: Sql, id: number, limit: number): Promise<RuleAnswer> {
  const state = await readControl(sql);
  const rule = state.rules.find((each) => each.id === id);
  if (!rule) throw ruleNotFound(id);
  return { ...rule, ...(await fleetReach(sql, state)).ofRule(id, limit) };
}

async function describeAll(sql: Sql): Promise<RulesAnswer> {
  const state = await readControl(sql);
  const reach = await fleetReach(sql, state);
  return {
    nowMs: state.nowMs,
    rules: state.rules.map((rule) => ({ ...rule, ...reach.ofRule(rule.id, 0) })).reverse(),
    stops: state.stops.map((stop) => ({ ...stop, ...reach.ofSwitch(stop.service, 0) })),
  };
}

async function preview(sql: Sql, draft: RuleDraft, limit: number): Promise<Reach> {
  const { nowMs, stops } = await readControl(sql);
  const stopped = stops.map(({ service }) => service);
  return previewReach(readDraft(draft)(nowMs).settings, stopped, await listRunningJvms(sql, Date.now()), limit);
}

function addSamplingRoutes(app: Api, sql: Sql): void {
  const response = { 200: SamplingAnswer };
  app.get(SAMPLING, { schema: { summary: 'Where sampling is switched off', response } }, async () => ({
    stops: await listStops(sql),
  }));
  app.put(
    SAMPLING,
    {
      ...strictJson(SamplingSwitch),
      schema: { summary: 'Stop or resume all sampling in a service or the fleet', body: SamplingSwitch, response },
    },
    async (request) => {
      const { service, sampling, note } = request.body;
      checkServiceName(service);
      await (sampling === 'off' ? stopSampling : resumeSampling)(sql, service.trim(), originOf(request, note));
      return { stops: await listStops(sql) };
    },
  );
  const summary = "Which of a service's JVMs have followed its switch";
  app.get(
    `${SAMPLING}/jvms`,
    { schema: { summary, querystring: SamplingJvmsQuery, response: { 200: Reach } } },
    async ({ query }) => (await fleetReach(sql, await readControl(sql))).ofSwitch(query.service.trim(), query.limit),
  );
}

export function addRuleRoutes(app: Api, { sql }: QueryContext): void {
  const [body, params, querystring, guards] = [RuleDraft, RuleId, JvmLimit, strictJson(RuleDraft)];
  const save = async (request: FastifyRequest, draft: RuleDraft, id?: number): Promise<RuleAnswer> => {
    const rule = await saveRule(sql, readDraft(draft), originOf(request, draft.note), id);
    return { ...rule, ...(await fleetReach(sql, await readControl(sql))).ofRule(rule.id, JVMS_AFTER_SAVING) };
  };
  app.get(
    RULES,
    { schema: { summary: 'The rules and stops, and how many JVMs follow each', response: { 200: RulesAnswer } } },
    () => describeAll(sql),
  );
  app.post(
    RULES,
    { ...guards, schema: { summary: 'Add a rule', body, response: { 201: RuleAnswer } } },
    async (request, reply) => {
      const rule = await save(request, request.body);
      return reply.code(201).header('location', `${RULES}/${rule.id}`).send(rule);
    },
  );
  app.post(
    `${RULES}/preview`,
    {
      ...guards,
      schema: { summary: 'Check a rule, and list the JVMs that it picks', body, querystring, response: { 200: Reach } },
    },
    (request) => preview(sql, request.body, request.query.limit),
  );
  app.get(
    `${RULES}/log`,
    { schema: { summary: 'Changes to rules and stops', querystring: LogQuery, response: { 200: LogAnswer } } },
    async ({ query }) => {
      await pollRevision(sql);
      return { entries: await readLog(sql, query.limit) };
    },
  );
  app.get(
    `${RULES}/:id`,
    {
      schema: { summary: 'A rule, and how each JVM stands to it', params, querystring, response: { 200: RuleAnswer } },
    },
    (request) => describeRule(sql, request.params.id, request.query.limit),
  );
  app.put(
    `${RULES}/:id`,
    { ...guards, schema: { summary: 'Replace a rule', params, body, response: { 200: RuleAnswer } } },
    (request) => save(request, request.body, request.params.id),
  );
  app.delete(
    `${RULES}/:id`,
    { schema: { summary: 'Remove a rule', params, response: { 204: Type.Null() } } },
    async (request, reply) => {
      await removeRule(sql, request.params.id, originOf(request));
      return reply.code(204).send(null);
    },
  );
  addSamplingRoutes(app, sql);
}
