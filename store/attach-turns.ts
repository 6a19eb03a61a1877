import type { ServiceLimit } from '../profile/access.ts';
import { storable } from '../profile/builder.ts';
import { quote, UserError } from '../profile/errors.ts';
import type { AttachDeath } from '../proto/gen/fleetflame/v1/control_pb.ts';
import type { Hello } from '../proto/gen/fleetflame/v1/ingest_pb.ts';
import { clockMs } from './control/changes.ts';
import type { Queries } from './database.ts';

/** The death that keeps daemons from attaching to a service. */
export interface AttachRefusal {
  service: string;
  atMs: number;
  hostName: string;
  pid: number;
  javaVersion: string;
  evidence: string;
}

/** Longer than a daemon gives one attach. */
const TURN_MS = 90_000;
const MAX_SERVICES = 10_000;
const MAX_TEXT_LENGTH = 512;

/** Gives a daemon the service's turn to attach, or says why not. */
export async function takeAttachTurn(sql: Queries, service: string, { daemonId }: Hello): Promise<string> {
  await sql`
    delete from attach_turns where service in (
      select service from attach_turns where death is null and until_ms < ${clockMs(sql)} for update skip locked)`;
  const { count } = await sql`
    insert into attach_turns as turn (service, daemon_id, until_ms)
    select ${service}::text, ${daemonId}::text, ${clockMs(sql)} + ${TURN_MS}
    where (select count(*) from attach_turns) < ${MAX_SERVICES}
    on conflict (service) do update set until_ms = excluded.until_ms
    where turn.death is null and turn.daemon_id = excluded.daemon_id`;
  if (count > 0) return '';
  const [refusal] = await listAttachRefusals(sql, [service]);
  if (!refusal) return 'Waiting for its turn: the fleet attaches to one JVM of a service at a time';
  return `Not attached, since JVM ${refusal.pid} of this service died during an attach on ${refusal.hostName}. Use -agentpath, or allow it again on the Agents page or with "fleetflame allow-attach"`;
}

export async function endAttachTurn(sql: Queries, service: string, { daemonId }: Hello): Promise<void> {
  await sql`delete from attach_turns where service = ${service} and daemon_id = ${daemonId} and death is null`;
}

/** It counts even if the turn has lapsed. The first death stays. False if too many services are refused already. */
export async function saveAttachDeath(
  sql: Queries,
  service: string,
  hello: Hello,
  death: AttachDeath,
): Promise<boolean> {
  const facts = JSON.stringify({
    hostName: storable(hello.hostName, MAX_TEXT_LENGTH),
    pid: death.pid,
    javaVersion: storable(death.javaVersion, MAX_TEXT_LENGTH),
    evidence: storable(death.evidence, MAX_TEXT_LENGTH),
  });
  const { count } = await sql`
    insert into attach_turns as turn (service, daemon_id, until_ms, death)
    select ${service}::text, ${hello.daemonId}::text, 0, ${facts}::text::jsonb || jsonb_build_object('atMs', ${clockMs(sql)})
    where (select count(*) from attach_turns where service <> ${service}) < ${MAX_SERVICES}
    on conflict (service) do update set death = coalesce(turn.death, excluded.death)`;
  return count > 0;
}

/** Newest first. */
export async function listAttachRefusals(sql: Queries, services: ServiceLimit): Promise<AttachRefusal[]> {
  const rows = await sql`
    select death || jsonb_build_object('service', service) as refusal from attach_turns
    where death is not null and ${services === null ? sql`true` : sql`service = any(${services}::text[])`}
    order by death->'atMs' desc, service`;
  return rows.map(({ refusal }) => refusal);
}

export async function allowAttach(sql: Queries, service: string): Promise<void> {
  const { count } = await sql`delete from attach_turns where service = ${service} and death is not null`;
  if (count > 0) return;
  throw new UserError(
    `Attaching to ${quote(service)} is not refused. The Agents page lists the services for which it is.`,
    'not-found',
  );
}
