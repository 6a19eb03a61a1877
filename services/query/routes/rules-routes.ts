import type { FastifyRequest } from 'fastify';
import { checkWithin, type Grant } from '../../../profile/access.ts';
import { parseServiceName } from '../../../profile/labels.ts';
import { ADMIN, READ } from '../../../runtime/access/needs.ts';
import { listRunningJvms } from '../../../store/agents.ts';
import type { Origin } from '../../../store/control/changes.ts';
import { listStops, resumeSampling, stopSampling } from '../../../store/control/stops.ts';
import {
  addRule,
  type ControlState,
  pollRevision,
  readControl,
  removeRule,
  replaceRule,
  ruleNotFound,
  type StoredRule,
} from '../../../store/control/stored-rules.ts';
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
} from '../api/rules-schema.ts';
import { FleetReach, previewReach, typeWarnings } from '../control/reach.ts';
import { readDraft } from '../control/read-draft.ts';
import { checkRuleWithin, checkSpelling, isRuleVisible, visibleLog, visibleStops } from '../control/visible.ts';
import { route, urlOf } from './route.ts';

const JVMS_AFTER_SAVING = 200;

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

async function describeStops(sql: Sql, { services }: Grant): Promise<SamplingAnswer> {
  return { stops: await visibleStops(sql, services, await listStops(sql)) };
}

export const ruleRoutes = [
  route({
    method: 'GET',
    path: 'rules',
    summary: 'The rules and stops, and how many JVMs follow each',
    access: READ,
    answer: RulesAnswer,
    handle: ({ sql, grant }) => describeAll(sql, grant),
  }),
  route({
    method: 'POST',
    path: 'rules',
    summary: 'Add a rule',
    access: ADMIN,
    query: Creation,
    body: RuleDraft,
    isStrict: true,
    answer: RuleAnswer,
    status: 201,
    async handle({ sql, grant, query, body, request, reply }) {
      const draft = readDraft(body);
      checkRuleWithin(grant.services, body);
      const origin = originOf(request, body.note);
      const rule = await saveAndDescribe(sql, grant, () => addRule(sql, draft, origin, query.requestKey));
      reply.header('location', urlOf(`rules/${rule.id}`));
      return rule;
    },
  }),
  route({
    method: 'POST',
    path: 'rules/preview',
    summary: 'Check a rule, and list the JVMs that it picks',
    access: ADMIN,
    query: JvmLimit,
    body: RuleDraft,
    isStrict: true,
    answer: Reach,
    handle: ({ sql, grant, query, body }) => preview(sql, grant, body, query.limit),
  }),
  route({
    method: 'GET',
    path: 'rules/log',
    summary: 'Changes to rules and stops',
    access: READ,
    query: LogQuery,
    answer: LogAnswer,
    async handle({ sql, grant, query }) {
      await pollRevision(sql);
      const entries = await visibleLog(sql, grant.services, query.limit + 1);
      return { entries: entries.slice(0, query.limit), hasMore: entries.length > query.limit };
    },
  }),
  route({
    method: 'GET',
    path: 'rules/:id',
    summary: 'A rule, and how each JVM stands to it',
    access: READ,
    params: RuleId,
    query: JvmLimit,
    answer: RuleAnswer,
    handle: ({ sql, grant, params, query }) => describeRule(sql, grant, params.id, query.limit),
  }),
  route({
    method: 'PUT',
    path: 'rules/:id',
    summary: 'Replace a rule',
    access: ADMIN,
    params: RuleId,
    body: RuleUpdate,
    isStrict: true,
    answer: RuleAnswer,
    async handle({ sql, grant, params, body, request }) {
      const draft = readDraft(body);
      checkRuleWithin(grant.services, body);
      visibleRule(grant, await readControl(sql), params.id);
      const version = { id: params.id, revision: body.revision };
      const origin = originOf(request, body.note);
      return saveAndDescribe(sql, grant, () => replaceRule(sql, version, draft, origin, body.moveToTop));
    },
  }),
  route({
    method: 'DELETE',
    path: 'rules/:id',
    summary: 'Remove a rule',
    access: ADMIN,
    params: RuleId,
    query: RuleRemoval,
    status: 204,
    async handle({ sql, grant, params, query, request }) {
      visibleRule(grant, await readControl(sql), params.id);
      await removeRule(sql, { id: params.id, revision: query.revision }, originOf(request));
    },
  }),
  route({
    method: 'GET',
    path: 'sampling',
    summary: 'Where sampling is switched off',
    access: READ,
    answer: SamplingAnswer,
    handle: ({ sql, grant }) => describeStops(sql, grant),
  }),
  route({
    method: 'PUT',
    path: 'sampling',
    summary: 'Stop or resume all sampling in a service or the fleet',
    access: ADMIN,
    body: SamplingSwitch,
    isStrict: true,
    answer: SamplingAnswer,
    async handle({ sql, grant, body, request }) {
      const service = parseServiceName(body.service);
      checkWithin(grant.services, service);
      if (body.sampling === 'off') await checkSpelling(sql, grant.services, service);
      await (body.sampling === 'off' ? stopSampling : resumeSampling)(sql, service, originOf(request, body.note));
      return describeStops(sql, grant);
    },
  }),
  route({
    method: 'GET',
    path: 'sampling/jvms',
    summary: "Which of a service's JVMs have followed its switch",
    access: READ,
    query: SamplingJvmsQuery,
    answer: Reach,
    async handle({ sql, grant, query }) {
      const reach = await fleetReach(sql, grant, await readControl(sql));
      return reach.ofSwitch(parseServiceName(query.service), query.limit);
    },
  }),
];
