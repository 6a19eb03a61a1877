import { UserError } from '../profile/errors.ts';
import { type Fragment, type Queries, type Sql, StaleError } from './database.ts';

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

function selectServices(sql: Queries, rest: Fragment): Promise<Service[]> {
  return sql<Service[]>`
    select id, name, last_serial as "lastSerial", function_count as "functionCount", instance_labels as "instanceLabels",
      first_ms as "firstMs", mark, mark_day as "markDay", mark_serial as "markSerial",
      unconverted_serial as "unconvertedSerial", unconverted_until_ms as "unconvertedUntilMs",
      least(s.window_days, d.window_days) as "windowDays", least(s.hour_days, d.hour_days) as "hourDays",
      least(s.day_days, d.day_days) as "dayDays",
      windows_from_ms as "windowsFromMs", hours_from_ms as "hoursFromMs", days_from_ms as "daysFromMs",
      revision, summarised_serial as "summarisedSerial", tens_from_ms as "tensFromMs", tens_until_ms as "tensUntilMs",
      hours_until_ms as "hoursUntilMs", days_until_ms as "daysUntilMs",
      totalled_serial as "totalledSerial", totals_hourly_until_ms as "totalsHourlyUntilMs"
    from services s join summary_progress on service_id = id, retention_defaults d
    where name is not null ${rest}`;
}

function present(service: Service | undefined): Service {
  if (!service) throw new StaleError('The service was deleted.');
  return service;
}

export function listServices(sql: Queries): Promise<Service[]> {
  return selectServices(sql, sql`order by name`);
}

export async function findService(sql: Queries, name: string): Promise<Service | undefined> {
  return (await selectServices(sql, sql`and name = ${name}`))[0];
}

export async function readService(sql: Queries, id: number): Promise<Service> {
  return present((await selectServices(sql, sql`and id = ${id}`))[0]);
}

/** Keeps out every other writer of this service's windows until the transaction ends. */
export async function lockService(sql: Queries, id: number): Promise<Service> {
  return present((await selectServices(sql, sql`and id = ${id} for no key update of s`))[0]);
}

export async function ensureService(sql: Queries, name: string): Promise<Service> {
  const existing = await findService(sql, name);
  if (existing) return existing;
  const [{ count }] = await sql<{ count: number }[]>`select count(*) from services`;
  if (count >= MAX_SERVICES) {
    throw new UserError(`There are already ${MAX_SERVICES} services. Delete some, and keep ids out of service names.`);
  }
  await sql`
    with created as (insert into services (name) values (${name}) on conflict do nothing returning id)
    insert into summary_progress (service_id) select id from created`;
  return present(await findService(sql, name));
}

/** Deletes a service unless it has ever had a window. A writer that still knows it starts again under a new id. */
export async function discardUnusedService(sql: Queries, name: string): Promise<void> {
  await sql`
    with unused as (update services set name = null where name = ${name} and last_serial = 0 returning id)
    delete from summary_progress where service_id in (select id from unused)`;
}

/** Runs `read` in one snapshot of these services, their progress, and the summaries and totals that it describes. */
export async function readSnapshot<Result>(
  pool: Sql,
  ids: number[],
  read: (sql: Queries, services: Service[]) => Promise<Result>,
): Promise<Result> {
  const { result } = await pool.begin('isolation level repeatable read read only', async (sql) => {
    // A dropped partition vanishes even from older snapshots, so the lock comes before the snapshot does.
    await sql`lock table only segments, only summaries in access share mode`;
    const listed = await selectServices(sql, sql`and id = any(${ids}::int[])`);
    const byId = new Map(listed.map((service) => [service.id, service]));
    return {
      result: await read(
        sql,
        ids.map((id) => present(byId.get(id))),
      ),
    };
  });
  return result;
}
