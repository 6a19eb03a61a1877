import type { ServiceLimit } from '../profile/access.ts';
import { UserError } from '../profile/errors.ts';
import { type Fragment, type Queries, routedTo, type Sql, StaleError } from './database.ts';

/** Quotas are for each service, so a sender that makes up names must meet a limit too. */
const MAX_SERVICES = 10_000;

export interface Retention {
  /** Windows, their stacks, and minute summaries. */
  windowDays: number;
  /** Hour summaries and instance totals. */
  hourDays: number;
  dayDays: number;
}

/** Names one commit of a service in a way that no other can, even after a failover or a restore. */
export interface LastCommit {
  mark: number;
  markDay: number;
  markSerial: number;
}

/** A service with the retention that applies to it and its progress. The migrations explain the fields. */
export interface Service extends Retention, LastCommit {
  id: number;
  name: string;
  lastSerial: number;
  functionCount: number;
  firstMs: number | null;
  instanceLabels: string[];
  windowsFromMs: number;
  hoursFromMs: number;
  daysFromMs: number;
  revision: number;
  summarisedSerial: number;
  tensFromMs: number;
  tensUntilMs: number;
  hoursUntilMs: number;
  daysUntilMs: number;
  totalledSerial: number;
  totalsHourlyUntilMs: number;
  unconvertedSerial: number;
  unconvertedUntilMs: number;
}

/** A condition: the database still holds this commit, and so all that was read or written up to it. */
export function holdsCommit(sql: Queries, serviceId: number, { mark, markDay, markSerial }: LastCommit): Fragment {
  return sql`(
    exists (select from services where id = ${serviceId} and mark = ${mark}) or exists (
      select from segments where service_id = ${serviceId} and serial = ${markSerial} and day = ${markDay} and mark = ${mark}))`;
}

async function selectServices(sql: Queries, rest: Fragment): Promise<Service[]> {
  // By itself, since Citus keeps it on another node.
  const [defaults] = await sql<Retention[]>`
    select window_days as "windowDays", hour_days as "hourDays", day_days as "dayDays" from retention_defaults`;
  return sql<Service[]>`
    select id, name, last_serial as "lastSerial", function_count as "functionCount", instance_labels as "instanceLabels",
      first_ms as "firstMs", mark, mark_day as "markDay", mark_serial as "markSerial",
      unconverted_serial as "unconvertedSerial", unconverted_until_ms as "unconvertedUntilMs",
      least(window_days, ${defaults.windowDays}) as "windowDays", least(hour_days, ${defaults.hourDays}) as "hourDays",
      least(day_days, ${defaults.dayDays}) as "dayDays",
      windows_from_ms as "windowsFromMs", hours_from_ms as "hoursFromMs", days_from_ms as "daysFromMs",
      revision, summarised_serial as "summarisedSerial", tens_from_ms as "tensFromMs", tens_until_ms as "tensUntilMs",
      hours_until_ms as "hoursUntilMs", days_until_ms as "daysUntilMs",
      totalled_serial as "totalledSerial", totals_hourly_until_ms as "totalsHourlyUntilMs"
    from services s join summary_progress on service_id = id
    where name is not null ${rest}`;
}

function present(service: Service | undefined): Service {
  if (!service) throw new StaleError('The service was deleted.');
  return service;
}

/** In order of name. It needs no node of Citus but the coordinator. */
export function listServiceNames(sql: Queries, limit: ServiceLimit = null): Promise<{ id: number; name: string }[]> {
  return sql`
    select service_id as id, name from service_names
    where ${limit === null ? sql`true` : sql`name = any(${limit}::text[])`} order by name`;
}

export async function serviceIdsWithin(sql: Queries, limit: ServiceLimit): Promise<number[]> {
  return (await listServiceNames(sql, limit)).map(({ id }) => id);
}

async function servicesWithIds(sql: Queries, ids: number[]): Promise<Service[]> {
  return ids.length === 0
    ? []
    : selectServices(sql, sql`and id = any(${ids}::int[]) and ${routedTo(sql, ids)} order by name`);
}

/** In order of name. */
export async function listServices(sql: Queries, limit: ServiceLimit = null): Promise<Service[]> {
  return limit === null
    ? selectServices(sql, sql`order by name`)
    : servicesWithIds(sql, await serviceIdsWithin(sql, limit));
}

export async function findService(sql: Queries, name: string): Promise<Service | undefined> {
  return (await listServices(sql, [name])).find((service) => service.name === name);
}

export async function readService(sql: Queries, id: number): Promise<Service> {
  return present((await selectServices(sql, sql`and id = ${id}`))[0]);
}

/** Keeps out every other writer of this service's windows until the transaction ends. */
export async function lockService(sql: Queries, id: number): Promise<Service> {
  return present((await selectServices(sql, sql`and id = ${id} for no key update of s`))[0]);
}

export async function ensureService(pool: Sql, name: string): Promise<Service> {
  const existing = await findService(pool, name);
  if (existing) return existing;
  const [{ count }] = await pool<{ count: number }[]>`select count(*) from service_names`;
  if (count >= MAX_SERVICES) {
    throw new UserError(`There are already ${MAX_SERVICES} services. Delete some, and keep ids out of service names.`);
  }
  return pool.begin(async (sql) => {
    // The name may be there without the rest, if a worker of Citus has lost commits.
    const [{ id }] = await sql<{ id: number }[]>`
      insert into service_names (name) values (${name}) on conflict (name) do update set name = excluded.name
      returning service_id as id`;
    await sql`insert into services (id, name) values (${id}, ${name}) on conflict do nothing`;
    await sql`insert into summary_progress (service_id) values (${id}) on conflict do nothing`;
    return present(await findService(sql, name));
  });
}

/** Hides a service at once, and frees its name. Its findings and notes go with that. */
export async function hideService(pool: Sql, id: number, { onlyIfUnused = false } = {}): Promise<void> {
  await pool.begin(async (sql) => {
    // The name first, as in `ensureService`.
    await sql`select from service_names where service_id = ${id} for update`;
    const { count } =
      await sql`update services set name = null where id = ${id} and (last_serial = 0 or ${!onlyIfUnused})`;
    if (count === 0) return;
    await sql`delete from summary_progress where service_id = ${id}`;
    await sql`delete from service_names where service_id = ${id}`;
  });
}

/** Deletes a service unless it has ever had a window. A writer that still knows it starts again under a new id. */
export async function discardUnusedService(pool: Sql, name: string): Promise<void> {
  for (const id of await serviceIdsWithin(pool, [name])) await hideService(pool, id, { onlyIfUnused: true });
}

/** A shard of Citus that moves to another node during a transaction is read in another snapshot from then on. */
async function checkSameProgress(sql: Queries, services: Service[]): Promise<void> {
  const rows = await sql<{ id: number; revision: number; serial: number; untilMs: number }[]>`
    select service_id as id, revision, totalled_serial as serial, totals_hourly_until_ms as "untilMs"
    from summary_progress where service_id = any(${services.map(({ id }) => id)}::int[])`;
  const now = new Map(rows.map(({ id, revision, serial, untilMs }) => [id, [revision, serial, untilMs].join()]));
  for (const { id, revision, totalledSerial, totalsHourlyUntilMs } of services) {
    if (now.get(id) !== [revision, totalledSerial, totalsHourlyUntilMs].join())
      throw new StaleError('The service moved to another node while it was read.');
  }
}

/** Runs `read` in one snapshot of each of these services, its progress, and the summaries and totals that it describes. */
export async function readSnapshot<Result>(
  pool: Sql,
  ids: number[],
  read: (sql: Queries, services: Service[]) => Promise<Result>,
): Promise<Result> {
  const { result } = await pool.begin('isolation level repeatable read read only', async (sql) => {
    // A dropped partition vanishes even from older snapshots, so the lock comes before the snapshot does.
    await sql`lock table partition_lock in access share mode`;
    const byId = new Map((await servicesWithIds(sql, ids)).map((service) => [service.id, service]));
    const services = ids.map((id) => present(byId.get(id)));
    const result = await read(sql, services);
    if (services.length > 0) await checkSameProgress(sql, services);
    return { result };
  });
  return result;
}
