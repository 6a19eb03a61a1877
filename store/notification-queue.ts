import { UserError } from '../profile/errors.ts';
import type { Finding } from '../profile/findings/findings.ts';
import { type Channel, type ChannelFormat, type Delivery, FLAG_CHANNEL } from '../profile/findings/notifications.ts';
import { type FindingRow, findingColumns, findingOf, isOfKind, nowDue } from './compare/stored-findings.ts';
import type { Fragment, Queries } from './database.ts';

const MAX_CHANNELS = 100;

export interface Secrets {
  url: string;
  /** Empty if there is none. */
  authorization: string;
}

type Routing = Pick<Channel, 'format' | 'services' | 'kinds'>;

const shownColumns = (sql: Queries): Fragment => sql`
  name, format, origin, authorization_header is not null as "hasAuthorization", services, kinds,
  created_ms as "createdMs", delivered_ms as "deliveredMs", failed_ms as "failedMs", failure`;

export function listChannels(sql: Queries): Promise<Channel[]> {
  return sql<Channel[]>`select ${shownColumns(sql)} from channels order by name`;
}

/** For workers alone. The flag's channel has empty secrets. */
export function listChannelsWithSecrets(sql: Queries): Promise<(Channel & Secrets & { testMs: number | null })[]> {
  return sql`
    select ${shownColumns(sql)}, url, coalesce(authorization_header, '') as authorization, test_ms as "testMs"
    from channels`;
}

/** Alertmanager is to hear of all that lasts, however old, and a channel that was mended need not wait for a retry. */
async function reconsiderFor(sql: Queries, name: string, nowMs: number): Promise<void> {
  await sql`
    update findings set ${nowDue(sql, nowMs)},
      deliveries = deliveries #- array[${name}::text, 'retryMs'] #- array[${name}::text, 'failures']
    where ended_ms is null or notify_ms is not null`;
}

/**
 * Adds or replaces a channel. Without a URL it only changes one, and returns undefined if there is none. A new URL
 * never gets the stored header, or whoever may change a channel could read it.
 */
export async function saveChannel(
  sql: Queries,
  name: string,
  { format, services, kinds, url, authorization }: Routing & Partial<Secrets>,
  nowMs: number,
): Promise<Channel | undefined> {
  const header = authorization || null;
  // One statement, so that no worker sees a new URL with the old routing.
  const [channel] = await (url === undefined
    ? sql<Channel[]>`
      update channels set format = ${format}, services = ${services}::text[], kinds = ${kinds}::text[],
        authorization_header = ${authorization === undefined ? sql`authorization_header` : header}
      where name = ${name} returning ${shownColumns(sql)}`
    : sql<Channel[]>`
      insert into channels (name, format, url, authorization_header, origin, services, kinds, created_ms)
      select ${name}, ${format}, ${url}, ${header}::text, ${new URL(url).origin}, ${services}::text[], ${kinds}::text[], ${nowMs}
      where (select count(*) from channels where name <> ${name}) < ${MAX_CHANNELS}
      on conflict (name) do update
      set format = excluded.format, url = excluded.url, authorization_header = excluded.authorization_header,
        origin = excluded.origin, services = excluded.services, kinds = excluded.kinds
      returning ${shownColumns(sql)}`);
  if (channel) await reconsiderFor(sql, name, nowMs);
  else if (url) throw new UserError(`There are ${MAX_CHANNELS} channels already. Delete one first.`, 'too-large');
  return channel;
}

/** Lists the flag's channel beside the others, so that its failures show. Its secrets stay out of the database. */
export async function saveFlagChannel(sql: Queries, format: ChannelFormat, secrets: Secrets): Promise<void> {
  await sql`
    insert into channels (name, format, url, authorization_header, origin, created_ms)
    values (${FLAG_CHANNEL}, ${format}, '', ${secrets.authorization ? '' : null}, ${new URL(secrets.url).origin}, 0)
    on conflict (name) do update
    set format = excluded.format, authorization_header = excluded.authorization_header, origin = excluded.origin`;
  await reconsiderFor(sql, FLAG_CHANNEL, Date.now());
}

/** Returns whether there was such a channel. */
export async function deleteChannel(sql: Queries, name: string): Promise<boolean> {
  return (await sql`delete from channels where name = ${name}`).count > 0;
}

/** An empty failure is a success. */
export async function recordOutcome(sql: Queries, name: string, failure: string, nowMs: number): Promise<void> {
  const outcome = failure ? sql`failed_ms = ${nowMs}, failure = ${failure}` : sql`delivered_ms = ${nowMs}`;
  await sql`update channels set ${outcome} where name = ${name}`;
}

/** Returns whether there is such a channel. */
export async function askForTest(sql: Queries, name: string, nowMs: number): Promise<boolean> {
  return (await sql`update channels set test_ms = ${nowMs}, test_failure = null where name = ${name}`).count > 0;
}

/** Returns whether a test was still waiting, and is now the caller's to send or to drop. */
export async function claimTest(sql: Queries, name: string): Promise<boolean> {
  return (await sql`update channels set test_ms = null where name = ${name} and test_ms is not null`).count > 0;
}

export async function finishTest(sql: Queries, name: string, failure: string): Promise<void> {
  await sql`update channels set test_failure = ${failure} where name = ${name}`;
}

/** Empty if the test arrived, and undefined while that is not known. */
export async function readTestFailure(sql: Queries, name: string): Promise<string | undefined> {
  const [row] = await sql<
    { failure: string | null }[]
  >`select test_failure as failure from channels where name = ${name}`;
  return row?.failure ?? undefined;
}

export interface Claim {
  serviceId: number;
  finding: Finding;
  /** By channel. */
  deliveries: Record<string, Delivery>;
  dueMs: number;
}

/** Takes the finding that has been due the longest, and keeps other workers off it for `leaseMs`. */
export async function claimNotification(sql: Queries, nowMs: number, leaseMs: number): Promise<Claim | undefined> {
  const [row] = await sql<(FindingRow & Omit<Claim, 'finding'>)[]>`
    update findings f set lease_ms = ${nowMs + leaseMs} from service_names s
    where s.service_id = f.service_id and (f.service_id, f.id) = (
      select service_id, id from findings
      where notify_ms <= ${nowMs} and lease_ms <= ${nowMs} and ${isOfKind(sql)}
      order by notify_ms limit 1 for update skip locked
    ) returning ${findingColumns(sql)}, f.service_id as "serviceId", deliveries, notify_ms as "dueMs"`;
  return (
    row && { serviceId: row.serviceId, finding: findingOf(row, nowMs), deliveries: row.deliveries, dueMs: row.dueMs }
  );
}

/** A finding that has ended or been muted since it was claimed stays due. */
export async function releaseNotification(sql: Queries, claim: Claim, nextMs: number | null): Promise<void> {
  await sql`
    update findings set lease_ms = 0, deliveries = ${JSON.stringify(claim.deliveries)}::text::jsonb,
      notify_ms = case when notify_ms = ${claim.dueMs} then ${nextMs}::bigint else notify_ms end
    where service_id = ${claim.serviceId} and id = ${claim.finding.id}`;
}
