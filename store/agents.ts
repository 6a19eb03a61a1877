import type { ServiceLimit } from '../profile/access.ts';
import { storable } from '../profile/builder.ts';
import type { JvmDescription } from '../profile/jvm-description.ts';
import { type Labels, MAX_LABEL_VALUE_LENGTH, MAX_LABELS } from '../profile/labels.ts';
import { MAX_RULES } from '../profile/rules.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../profile/time.ts';
import type { JvmControl } from '../proto/gen/fleetflame/v1/control_pb.ts';
import type { Hello } from '../proto/gen/fleetflame/v1/ingest_pb.ts';
import { type HostStatus, JvmState, type JvmStatus } from '../proto/gen/fleetflame/v1/status_pb.ts';
import type { Fragment, Queries } from './database.ts';

export type JvmStateName = 'profiled' | 'switched-off' | 'not-profiled' | 'ended' | 'ended-abruptly' | 'unknown';

export interface HostReport {
  name: string;
  daemonVersion: string;
  state: 'reporting' | 'stopped' | 'silent';
  transient: boolean;
  omittedJvms: number;
  spoolBytes: number;
  spoolWindows: number;
  spoolLimitBytes: number;
  droppedWindows: number;
  droppedSamples: number;
  setAsideWindows: number;
  setAsideSamples: number;
  lastProblem: string;
  lastProblemMs: number;
}

/** How a JVM stands to the rules; see `JvmControl` in the protocol. */
export interface ControlReport {
  obstacle: string;
  revision: number;
  samplingOff: boolean;
  allowsProbes: boolean;
  types: string[];
  remarks: { ruleIds: number[]; text: string; isRefusal: boolean }[];
}

export interface JvmReport extends JvmDescription {
  state: JvmStateName;
  reason: string;
  lastWindowMs: number;
  endMs: number;
  lostSeconds: number;
  samples: number;
  failedSamples: number;
  droppedSamples: number;
  /** Both are missing unless the JVM is profiled and running. */
  labels?: Labels;
  control?: ControlReport;
}

export interface RunningJvm extends Required<JvmReport> {
  hostName: string;
  isHostReporting: boolean;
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
  hosts: (HostReport & { id: string; lastSeenMs: number; jvms: number })[];
  jvms: (JvmReport & { hostId: string; hostName: string; types: string[] })[];
}

const MAX_JVMS = 1000;
const MAX_WARNINGS = 5;
const MAX_REMARKS = 2 * MAX_RULES;
const MAX_TYPES = 16;
const MAX_TEXT_LENGTH = 512;
const HIDDEN_PROBLEM = 'The daemon had a problem. A token for all services shows it';
const SILENT_AFTER_MS = 2 * MINUTE_MS;

const STATE_NAMES = new Map<JvmState, JvmStateName>([
  [JvmState.PROFILED, 'profiled'],
  [JvmState.NOT_PROFILED, 'not-profiled'],
  [JvmState.ENDED, 'ended'],
  [JvmState.ENDED_ABRUPTLY, 'ended-abruptly'],
]);

const text = (value: string): string => storable(value, MAX_TEXT_LENGTH);

function controlReport({ obstacle, revision, samplingOff, allowsProbes, types, remarks }: JvmControl): ControlReport {
  return {
    obstacle: text(obstacle),
    revision: Number(revision),
    samplingOff,
    allowsProbes,
    types: types.slice(0, MAX_TYPES).map(text),
    remarks: remarks
      .slice(0, MAX_REMARKS)
      .map((each) => ({ ruleIds: each.ruleIds.slice(0, MAX_RULES), text: text(each.text), isRefusal: each.isRefusal })),
  };
}

function storableLabels(labels: Labels): Labels {
  const entries = Object.entries(labels).slice(0, MAX_LABELS);
  return Object.fromEntries(entries.map(([name, value]) => [text(name), storable(value, MAX_LABEL_VALUE_LENGTH)]));
}

function jvmReport(jvm: JvmStatus): JvmReport {
  const state = STATE_NAMES.get(jvm.state) ?? 'unknown';
  return {
    service: text(jvm.service),
    instance: text(jvm.instance),
    pid: jvm.pid,
    command: text(jvm.command),
    state: state === 'profiled' && jvm.control?.samplingOff ? 'switched-off' : state,
    reason: text(jvm.reason),
    version: text(jvm.version),
    javaVersion: text(jvm.javaVersion),
    agentVersion: text(jvm.agentVersion),
    mode: text(jvm.mode),
    modeReason: text(jvm.modeReason),
    attachedLate: jvm.attachedLate,
    startMs: Number(jvm.startUnixMs),
    lastWindowMs: Number(jvm.lastWindowUnixMs),
    endMs: Number(jvm.endUnixMs),
    lostSeconds: jvm.lostMs / 1000,
    samples: Number(jvm.samples),
    failedSamples: Number(jvm.failedSamples),
    droppedSamples: Number(jvm.droppedSamples),
    warnings: jvm.warnings.slice(0, MAX_WARNINGS).map(text),
    ...(jvm.control && { labels: storableLabels(jvm.labels), control: controlReport(jvm.control) }),
  };
}

function hostReport(hello: Hello, status: HostStatus): HostReport {
  return {
    name: text(hello.hostName),
    daemonVersion: text(hello.daemonVersion),
    state: status.stopping ? 'stopped' : 'reporting',
    transient: status.transient,
    omittedJvms: status.omittedJvms + Math.max(0, status.jvms.length - MAX_JVMS),
    spoolBytes: Number(status.spoolBytes),
    spoolWindows: status.spoolWindows,
    spoolLimitBytes: Number(status.spoolLimitBytes),
    droppedWindows: Number(status.droppedWindows),
    droppedSamples: Number(status.droppedSamples),
    setAsideWindows: Number(status.setAsideWindows),
    setAsideSamples: Number(status.setAsideSamples),
    lastProblem: text(status.lastProblem),
    lastProblemMs: Number(status.lastProblemUnixMs),
  };
}

/** Replaces a daemon's report. Each daemon that appears clears away those that have expired, so none pile up. */
export async function saveHostStatus(
  sql: Queries,
  hello: Hello,
  status: HostStatus,
  nowMs = Date.now(),
): Promise<void> {
  const host = JSON.stringify(hostReport(hello, status));
  const jvms = JSON.stringify(status.jvms.slice(0, MAX_JVMS).map(jvmReport));
  const expiresMs = nowMs + (status.transient ? HOUR_MS : DAY_MS);
  const [{ is_new }] = await sql`
    insert into host_reports (daemon_id, last_seen_ms, expires_ms, host, jvms)
    values (${text(hello.daemonId)}, ${nowMs}, ${expiresMs}, ${host}::text::jsonb, ${jvms}::text::jsonb)
    on conflict (daemon_id) do update set
      last_seen_ms = excluded.last_seen_ms, expires_ms = excluded.expires_ms, host = excluded.host, jvms = excluded.jvms
    returning xmax = 0 as is_new`;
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
    select daemon_id, last_seen_ms, expires_ms, own.jvms, host || jsonb_build_object(
      'lastProblem', case when host->>'lastProblem' = '' then '' else ${HIDDEN_PROBLEM}::text end) as host
    from host_reports r, lateral (
      select jsonb_agg(jvm) as jvms from jsonb_array_elements(r.jvms) jvm where ${isJvmWithin(sql, limit)}) own
    where own.jvms is not null) reports`;
}

/** The JVMs that had an agent and ran when their daemons last reported. */
export async function listRunningJvms(sql: Queries, nowMs: number, limit: ServiceLimit): Promise<RunningJvm[]> {
  const rows = await sql<{ jvm: Required<JvmReport>; hostName: string; isHostReporting: boolean }[]>`
    select jvm, host->>'name' as "hostName",
      host->>'state' = 'reporting' and last_seen_ms >= ${nowMs - SILENT_AFTER_MS} as "isHostReporting"
    from host_reports, jsonb_array_elements(jvms) jvm
    where expires_ms > ${nowMs} and jvm->'control' is not null and ${isJvmWithin(sql, limit)}
    order by jvm->>'service', host->>'name', jvm->'pid'`;
  return rows.map(({ jvm, ...host }) => ({ ...jvm, ...host }));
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
      select daemon_id, last_seen_ms, host, jvms, host->>'name' as name,
        case when host->>'state' = 'reporting' and last_seen_ms < ${nowMs - SILENT_AFTER_MS} then 'silent'
          else host->>'state' end as state
      from ${reportsWithin(sql, limit)}
      where expires_ms > ${nowMs} and ${hostId}::text in ('', daemon_id)
    ), in_any_state as (
      select daemon_id, name, jvm,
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
      where daemon_id in (select daemon_id from kept_jvms)
        or (${service + state}::text = '' and strpos(lower(name), lower(${search}::text)) > 0)
    )
    select json_build_object(
      'hostCount', (select count(*) from kept_hosts),
      'jvmCount', (select count(*) from kept_jvms),
      'states', array(
        select json_build_object('state', state, 'jvms', count(*)) from in_any_state group by state order by state),
      'hosts', array(
        select host || jsonb_build_object(
          'id', daemon_id, 'state', state, 'lastSeenMs', last_seen_ms, 'jvms', jsonb_array_length(jvms))
        from kept_hosts
        order by state = 'silent' desc, (host->>'lastProblemMs')::numeric > ${nowMs - DAY_MS}::bigint desc,
          name, last_seen_ms desc
        limit ${filter.limit}),
      'jvms', array(
        select jvm - 'labels' - 'control' || jsonb_build_object(
          'hostId', daemon_id, 'hostName', name, 'state', state, 'types', coalesce(jvm->'control'->'types', '[]'))
        from kept_jvms
        order by state = 'ended-abruptly' desc, (jvm->'droppedSamples' <> '0' or jvm->'warnings' <> '[]') desc,
          state in ('profiled', 'switched-off') desc, state = 'not-profiled' desc, jvm->>'service', name, jvm->'pid'
        limit ${filter.limit})
    ) as listing`;
  return listing;
}
