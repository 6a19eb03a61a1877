import { hash } from 'node:crypto';
import { type Grant, isWithin, type ServiceLimit } from '../profile/access.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../profile/time.ts';
import type { Hello } from '../proto/gen/fleetflame/v1/ingest_pb.ts';
import type { HostStatus } from '../proto/gen/fleetflame/v1/status_pb.ts';
import {
  type HostReport,
  hostReport,
  type JvmReport,
  type JvmStateName,
  jvmReport,
  MAX_JVMS,
  text,
} from './agent-reports.ts';
import type { Fragment, Queries } from './database.ts';

export interface RunningJvm extends Required<JvmReport> {
  hostName: string;
  /** Why its daemon no longer reports, or empty. */
  silence: string;
}

export interface AgentFilter {
  service?: string;
  hostId?: string;
  state?: JvmStateName;
  search?: string;
  limit: number;
}

export interface AgentListing {
  hostCount: number;
  jvmCount: number;
  states: { state: JvmStateName; jvms: number }[];
  hosts: (HostReport & { id: string; reason: string; lastSeenMs: number; jvms: number })[];
  jvms: (JvmReport & { hostId: string; hostName: string; types: string[] })[];
}

const HIDDEN_PROBLEM = 'The daemon had a problem. A token for all services shows it';
const SILENT_AFTER_MS = 2 * MINUTE_MS;
const SILENCES = {
  replaced: 'Its daemon now has a token that does not cover this service',
  revoked: "Its daemon's token was revoked. Start the daemon with another",
  tokenless: 'The server now needs a token, and its daemon has none. Start the daemon with one',
  stopped: 'Its daemon was stopped',
  silent: 'Its daemon has not reported for two minutes',
};

/** The token that a daemon reports with. */
export type Sender = Pick<Grant, 'name' | 'services'>;

interface DaemonIds {
  /** What it reports under, with its present token. */
  reportId: string;
  ownId: string;
}

function isEarlierReport(sql: Queries, { reportId, ownId }: DaemonIds): Fragment {
  return sql`(daemon_id = ${ownId} or own_id = ${ownId}) and daemon_id <> ${reportId}`;
}

/**
 * Takes over what a daemon reported under an earlier token, so that nothing is listed twice. A token for some services
 * takes only their JVMs, and only from a daemon that has gone quiet or that reported one of the same processes.
 */
async function retireEarlierReports(
  sql: Queries,
  ids: DaemonIds,
  limit: ServiceLimit,
  jvms: JvmReport[],
  nowMs: number,
): Promise<void> {
  const earlier = await sql<{ id: string; isQuiet: boolean; jvms: JvmReport[] }[]>`
    select daemon_id as id, state <> 'reporting' as "isQuiet", jvms from (${liveHosts(sql, null, nowMs)}) hosts
    where ${isEarlierReport(sql, ids)}`;
  const processOf = ({ instance, pid }: JvmReport): string => `${pid} ${instance}`;
  const processes = new Set(jvms.filter(({ pid }) => pid > 0).map(processOf));
  for (const { id, isQuiet, jvms: reported } of earlier) {
    if (limit !== null && !isQuiet && !reported.some((jvm) => processes.has(processOf(jvm)))) continue;
    const others = reported.filter(({ service }) => !isWithin(limit, service));
    await (others.length === 0
      ? sql`delete from host_reports where daemon_id = ${id}`
      : sql`
        update host_reports set jvms = ${JSON.stringify(others)}::text::jsonb, host = host || '{"isReplaced": true}'
        where daemon_id = ${id}`);
  }
}

/** Replaces a daemon's report. Each daemon that appears clears away those that have expired, so none pile up. */
export async function saveHostStatus(
  sql: Queries,
  hello: Hello,
  status: HostStatus,
  nowMs = Date.now(),
  sender?: Sender,
): Promise<void> {
  const limit = sender?.services ?? null;
  const ownId = text(hello.daemonId);
  // A token for some services may neither report other JVMs nor replace a report that has some.
  const reportId = limit ? hash('sha256', JSON.stringify([limit, hello.daemonId])).slice(0, 32) : ownId;
  const ids = { reportId, ownId };
  const covered = status.jvms.filter(({ service }) => isWithin(limit, service));
  const host = JSON.stringify({ ...hostReport(hello, { ...status, jvms: covered }), tokenName: sender?.name });
  const jvms = covered.slice(0, MAX_JVMS).map(jvmReport);
  const expiresMs = nowMs + (status.transient ? HOUR_MS : DAY_MS);
  const [{ is_new, has_earlier }] = await sql`
    insert into host_reports (daemon_id, own_id, last_seen_ms, expires_ms, host, jvms)
    values (${reportId}, ${limit && ownId}, ${nowMs}, ${expiresMs}, ${host}::text::jsonb, ${JSON.stringify(jvms)}::text::jsonb)
    on conflict (daemon_id) do update set own_id = excluded.own_id,
      last_seen_ms = excluded.last_seen_ms, expires_ms = excluded.expires_ms, host = excluded.host, jvms = excluded.jvms
    returning xmax = 0 as is_new, exists (select from host_reports where ${isEarlierReport(sql, ids)}) as has_earlier`;
  if (has_earlier) await retireEarlierReports(sql, ids, limit, jvms, nowMs);
  if (!is_new) return;
  await sql`
    delete from host_reports
    where daemon_id in (select daemon_id from host_reports where expires_ms <= ${nowMs} for update skip locked)`;
}

/** Removes a service's JVMs from all reports. A daemon that still knows of some reports them again. */
export async function forgetServiceJvms(sql: Queries, serviceName: string): Promise<void> {
  await sql`
    update host_reports
    set jvms = (
      select coalesce(jsonb_agg(jvm), '[]') from jsonb_array_elements(jvms) jvm where jvm->>'service' <> ${serviceName})
    where jvms @> jsonb_build_array(jsonb_build_object('service', ${serviceName}::text))`;
}

function isJvmWithin(sql: Queries, limit: ServiceLimit): Fragment {
  return limit === null ? sql`true` : sql`jvm->>'service' = any(${limit}::text[])`;
}

/** The reports as a token sees them: the hosts of its JVMs, without other JVMs or a problem that may name one. */
function reportsWithin(sql: Queries, limit: ServiceLimit): Fragment {
  if (limit === null) return sql`host_reports`;
  return sql`(
    select daemon_id, own_id, last_seen_ms, expires_ms, own.jvms, host || jsonb_build_object(
      'lastProblem', case when host->>'lastProblem' = '' then '' else ${HIDDEN_PROBLEM}::text end) as host
    from host_reports r, lateral (
      select jsonb_agg(jvm) as jvms from jsonb_array_elements(r.jvms) jvm where ${isJvmWithin(sql, limit)}) own
    where own.jvms is not null) reports`;
}

/** The reports that have not expired, each with its daemon's `state` and, unless that is reporting, the `silence`. */
function liveHosts(sql: Queries, limit: ServiceLimit, nowMs: number): Fragment {
  return sql`
    select daemon_id, own_id, last_seen_ms, host - 'tokenName' - 'isReplaced' as host, jvms, host->>'name' as name, cause,
      coalesce(${JSON.stringify(SILENCES)}::text::jsonb->>cause, '') as silence,
      case when cause is null then 'reporting' when host->>'state' = 'stopped' then 'stopped' else 'silent' end as state
    from ${reportsWithin(sql, limit)}
    left join (
      select name as token_name, min(created_ms) filter (where revoked_ms is null) as in_force_since_ms
      from tokens group by name) names on token_name = host->>'tokenName',
    lateral (select case
      when host->'isReplaced' is not null then 'replaced'
      when host->>'state' = 'stopped' then 'stopped'
      when token_name is not null and coalesce(in_force_since_ms > last_seen_ms, true) then 'revoked'
      when host->>'tokenName' = '' and exists (select from tokens) then 'tokenless'
      when last_seen_ms < ${nowMs - SILENT_AFTER_MS} then 'silent' end as cause) causes
    where expires_ms > ${nowMs}`;
}

/** The JVMs that had an agent and ran when their daemons last reported. */
export async function listRunningJvms(sql: Queries, nowMs: number, limit: ServiceLimit): Promise<RunningJvm[]> {
  const rows = await sql<{ jvm: Required<JvmReport>; hostName: string; silence: string }[]>`
    select jvm, name as "hostName", silence from (${liveHosts(sql, limit, nowMs)}) hosts, jsonb_array_elements(jvms) jvm
    where jvm->'control' is not null
    order by jvm->>'service', name, jvm->'pid'`;
  const jvms = rows.map(({ jvm, ...host }) => ({ ...jvm, ...host }));
  // A host's daemon also sees the JVMs that another one steers, such as those of `fleetflame run`.
  const processOf = ({ hostName, pid }: RunningJvm): string => `${pid} ${hostName}`;
  const steered = new Set(jvms.filter(({ state, silence }) => state !== 'not-profiled' && !silence).map(processOf));
  return jvms.filter((jvm) => jvm.state !== 'not-profiled' || !steered.has(processOf(jvm)));
}

/** The hosts and JVMs that match, those that need attention first. */
export async function listAgents(
  sql: Queries,
  filter: AgentFilter,
  nowMs: number,
  limit: ServiceLimit = null,
): Promise<AgentListing> {
  const [service, hostId, state, search] = [filter.service, filter.hostId, filter.state, filter.search].map((value) =>
    text(value?.trim() ?? ''),
  );
  const [{ listing }] = await sql`
    with hosts as (
      select * from (${liveHosts(sql, limit, nowMs)}) hosts where ${hostId}::text in ('', daemon_id)
    ), in_any_state as (
      select daemon_id, name, jvm, silence,
        case when hosts.state <> 'reporting' and jvm->>'state' in ('profiled', 'switched-off', 'not-profiled')
          then 'unknown' else jvm->>'state' end as state
      from hosts, jsonb_array_elements(jvms) jvm
      where ${service}::text in ('', jvm->>'service') and strpos(
        lower(concat_ws(E'\n', name, jvm->>'service', jvm->>'instance', jvm->>'command', jvm->>'pid')),
        lower(${search}::text)) > 0
    ), kept_jvms as (
      select * from in_any_state where ${state}::text in ('', state)
    ), kept_hosts as (
      select * from hosts
      where (cause is distinct from 'replaced' or ${hostId}::text <> '') and (
        daemon_id in (select daemon_id from kept_jvms)
        or (${service + state}::text = '' and strpos(lower(name), lower(${search}::text)) > 0))
    )
    select json_build_object(
      'hostCount', (select count(*) from kept_hosts),
      'jvmCount', (select count(*) from kept_jvms),
      'states', array(
        select json_build_object('state', state, 'jvms', count(*)) from in_any_state group by state order by state),
      'hosts', array(
        select host || jsonb_build_object(
          'id', daemon_id, 'state', state, 'reason', silence, 'lastSeenMs', last_seen_ms, 'jvms', jsonb_array_length(jvms))
        from kept_hosts
        order by state = 'silent' desc, (host->>'lastProblemMs')::numeric > ${nowMs - DAY_MS}::bigint desc,
          name, last_seen_ms desc
        limit ${filter.limit}),
      'jvms', array(
        select jvm - 'labels' - 'control' || jsonb_build_object(
          'hostId', daemon_id, 'hostName', name, 'state', state, 'types', coalesce(jvm->'control'->'types', '[]'),
          'reason', case when state = 'unknown' and silence <> '' then silence else jvm->>'reason' end)
        from kept_jvms
        order by state = 'ended-abruptly' desc, (jvm->'droppedSamples' <> '0' or jvm->'warnings' <> '[]') desc,
          state in ('profiled', 'switched-off') desc, state = 'not-profiled' desc, jvm->>'service', name, jvm->'pid'
        limit ${filter.limit})
    ) as listing`;
  return listing;
}
