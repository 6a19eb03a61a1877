import type { FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { checkWithin, type Grant } from '../../../profile/access.ts';
import { parseServiceName } from '../../../profile/labels.ts';
import { ADMIN, READ } from '../../../runtime/access/needs.ts';
import { listRunningJvms } from '../../../store/agents.ts';
import type { Origin } from '../../../store/control/changes.ts';
import {
  addRule,
  type ControlState,
  pollRevision,
  readControl,
  removeRule,
  replaceRule,
  ruleNotFound,
  type StoredRule,
} from '../../../store/control/rules.ts';
import { listStops, resumeSampling, stopSampling } from '../../../store/control/stops.ts';
import type { Sql } from '../../../store/database.ts';
import {
  Creation,
  JvmLimit,
  LogAnswer,
  LogQuery,
  Reach,
  RuleAnswer,
  RuleDraft,
  RuleId,
  RuleRemoval,
  RulesAnswer,
  RuleUpdate,
  SamplingAnswer,
  SamplingJvmsQuery,
  SamplingSwitch,
} from '../api/rules.ts';
import type { Api, QueryContext } from '../context.ts';
import { FleetReach, previewReach, typeWarnings } from '../control/reach.ts';
import { readDraft } from '../control/read-draft.ts';
import { checkRuleWithin, checkSpelling, isRuleVisible, visibleLog, visibleStops } from '../control/visible.ts';
import { strictJson } from './strict-json.ts';

const RULES = '/api/v1/rules';
const SAMPLING = '/api/v1/sampling';
const JVMS_AFTER_SAVING = 200;

const reads = { config: { access: READ } };
const changes = { config: { access: ADMIN } };

function originOf({ ip, grant }: FastifyRequest, note = ''): Origin {
  return { author: grant.name, address: ip, note: note.replace(/[\p{Cc}\p{Cs}]+/gu, ' ').trim() };
}

async function fleetReach(sql: Sql, { services }: Grant, state: ControlState): Promise<FleetReach> {
  return new FleetReach(state, await listRunningJvms(sql, Date.now(), services));
}

function visibleRule({ services }: Grant, { rules }: ControlState, id: number): StoredRule {
  const rule = rules.find((each) => each.id === id);
  if (!rule || !isRuleVisible(services, rule)) throw ruleNotFound(id);
  return rule;
}

async function describeRule(sql: Sql, grant: Grant, id: number, limit: number): Promise<RuleAnswer> {
  const state = await readControl(sql);
  return { ...visibleRule(grant, state, id), ...(await fleetReach(sql, grant, state)).ofRule(id, limit) };
}

async function describeAll(sql: Sql, grant: Grant): Promise<RulesAnswer> {
  const state = await readControl(sql);
  const reach = await fleetReach(sql, grant, state);
  const rules = state.rules.filter((rule) => isRuleVisible(grant.services, rule));
  const stops = await visibleStops(sql, grant.services, state.stops);
  const visibleIds = new Set(rules.map(({ id }) => id));
  return {
    nowMs: state.nowMs,
    rules: rules.map((rule) => ({ ...rule, ...reach.ofRule(rule.id, 0) })).reverse(),
    stops: stops.map((stop) => ({ ...stop, ...reach.ofSwitch(stop.service, 0) })),
    typesOff: reach.typesOff().map((off) => ({ ...off, ruleId: visibleIds.has(off.ruleId) ? off.ruleId : null })),
  };
}

async function saveAndDescribe(sql: Sql, { services }: Grant, save: () => Promise<StoredRule>): Promise<RuleAnswer> {
  // Read first, while the JVMs still sample what the rule may turn off.
  const jvms = await listRunningJvms(sql, Date.now(), services);
  const rule = await save();
  const reach = new FleetReach(await readControl(sql), jvms).ofRule(rule.id, JVMS_AFTER_SAVING);
  return { ...rule, ...reach, warnings: typeWarnings(rule, jvms) };
}

async function preview(sql: Sql, { services }: Grant, draft: RuleDraft, limit: number): Promise<Reach> {
  const { nowMs, stops } = await readControl(sql);
  const { settings } = readDraft(draft)(nowMs);
  checkRuleWithin(services, settings);
  const stopped = stops.map(({ service }) => service);
  return previewReach(settings, stopped, await listRunningJvms(sql, Date.now(), services), limit);
}

function addSamplingRoutes(app: Api, sql: Sql): void {
  const response = { 200: SamplingAnswer };
  app.get(
    SAMPLING,
    { ...reads, schema: { summary: 'Where sampling is switched off', response } },
    async ({ grant }) => ({
      stops: await visibleStops(sql, grant.services, await listStops(sql)),
    }),
  );
  app.put(
    SAMPLING,
    {
      ...changes,
      ...strictJson(SamplingSwitch),
      schema: { summary: 'Stop or resume all sampling in a service or the fleet', body: SamplingSwitch, response },
    },
    async (request) => {
      const { sampling, note } = request.body;
      const service = parseServiceName(request.body.service);
      const { services } = request.grant;
      checkWithin(services, service);
      if (sampling === 'off') await checkSpelling(sql, services, service);
      await (sampling === 'off' ? stopSampling : resumeSampling)(sql, service, originOf(request, note));
      return { stops: await visibleStops(sql, services, await listStops(sql)) };
    },
  );
  const summary = "Which of a service's JVMs have followed its switch";
  app.get(
    `${SAMPLING}/jvms`,
    { ...reads, schema: { summary, querystring: SamplingJvmsQuery, response: { 200: Reach } } },
    async ({ query, grant }) =>
      (await fleetReach(sql, grant, await readControl(sql))).ofSwitch(parseServiceName(query.service), query.limit),
  );
}

export function addRuleRoutes(app: Api, { sql }: QueryContext): void {
  const body = RuleDraft;
  const params = RuleId;
  const querystring = JvmLimit;
  const guards = { ...changes, ...strictJson(RuleDraft) };
  app.get(
    RULES,
    {
      ...reads,
      schema: { summary: 'The rules and stops, and how many JVMs follow each', response: { 200: RulesAnswer } },
    },
    ({ grant }) => describeAll(sql, grant),
  );
  app.post(
    RULES,
    { ...guards, schema: { summary: 'Add a rule', body, querystring: Creation, response: { 201: RuleAnswer } } },
    async (request, reply) => {
      const { grant, body, query } = request;
      const draft = readDraft(body);
      checkRuleWithin(grant.services, body);
      const origin = originOf(request, body.note);
      const rule = await saveAndDescribe(sql, grant, () => addRule(sql, draft, origin, query.requestKey));
      return reply.code(201).header('location', `${RULES}/${rule.id}`).send(rule);
    },
  );
  app.post(
    `${RULES}/preview`,
    {
      ...guards,
      schema: { summary: 'Check a rule, and list the JVMs that it picks', body, querystring, response: { 200: Reach } },
    },
    (request) => preview(sql, request.grant, request.body, request.query.limit),
  );
  app.get(
    `${RULES}/log`,
    {
      ...reads,
      schema: { summary: 'Changes to rules and stops', querystring: LogQuery, response: { 200: LogAnswer } },
    },
    async ({ query, grant }) => {
      await pollRevision(sql);
      const entries = await visibleLog(sql, grant.services, query.limit + 1);
      return { entries: entries.slice(0, query.limit), hasMore: entries.length > query.limit };
    },
  );
  app.get(
    `${RULES}/:id`,
    {
      ...reads,
      schema: { summary: 'A rule, and how each JVM stands to it', params, querystring, response: { 200: RuleAnswer } },
    },
    (request) => describeRule(sql, request.grant, request.params.id, request.query.limit),
  );
  app.put(
    `${RULES}/:id`,
    {
      ...changes,
      ...strictJson(RuleUpdate),
      schema: { summary: 'Replace a rule', params, body: RuleUpdate, response: { 200: RuleAnswer } },
    },
    async (request) => {
      const { grant, body, params } = request;
      const draft = readDraft(body);
      checkRuleWithin(grant.services, body);
      visibleRule(grant, await readControl(sql), params.id);
      const version = { id: params.id, revision: body.revision };
      const origin = originOf(request, body.note);
      return saveAndDescribe(sql, grant, () => replaceRule(sql, version, draft, origin, body.moveToTop));
    },
  );
  app.delete(
    `${RULES}/:id`,
    {
      ...changes,
      schema: { summary: 'Remove a rule', params, querystring: RuleRemoval, response: { 204: Type.Null() } },
    },
    async (request, reply) => {
      visibleRule(request.grant, await readControl(sql), request.params.id);
      await removeRule(sql, { id: request.params.id, revision: request.query.revision }, originOf(request));
      return reply.code(204).send(null);
    },
  );
  addSamplingRoutes(app, sql);
}
