import { checkWithin, type ServiceLimit } from '../../../profile/access.ts';
import { quote, UserError } from '../../../profile/errors.ts';
import { sum } from '../../../profile/model.ts';
import { ADMIN, READ } from '../../../runtime/access/needs.ts';
import type { Sql } from '../../../store/database.ts';
import { deleteService, purgeService, readDefaults, writeServiceRetention } from '../../../store/retention.ts';
import { visibleServices } from '../../../store/selection/match.ts';
import { findService, type Retention as RetentionDays, type Service } from '../../../store/services.ts';
import { serviceSize, storedBytes } from '../../../store/sizes.ts';
import { OwnRetention, Retention, ServiceName, StorageAnswer } from '../api/storage-schema.ts';
import { type Call, route } from './route.ts';

/** The service that a route's path names, if the token covers it. */
export async function serviceToChange({
  sql,
  grant,
  params: { name },
}: Pick<Call<unknown, { name: string }>, 'sql' | 'grant' | 'params'>): Promise<Service> {
  checkWithin(grant.services, name);
  const service = await findService(sql, name);
  if (!service) throw new UserError(`There is no service ${quote(name)}. /api/v1/storage lists them.`, 'not-found');
  return service;
}

async function describeStorage(sql: Sql, limit: ServiceLimit): Promise<StorageAnswer> {
  const { storageNotice, maxStorageBytes, ...retention } = await readDefaults(sql);
  const services: StorageAnswer['services'] = [];
  for (const service of await visibleServices({ sql, limit })) {
    const size = await serviceSize(sql, service.id);
    const bytes = size.windowBytes + size.summaryBytes + size.totalsBytes;
    services.push({
      name: service.name,
      bytes,
      ...size,
      retention: service,
      pendingWindows: service.lastSerial - service.summarisedSerial,
    });
  }
  return {
    bytes: limit ? sum(services.map(({ bytes }) => bytes)) : await storedBytes(sql),
    maxBytes: Number.isFinite(maxStorageBytes) ? maxStorageBytes : undefined,
    retention,
    notice: storageNotice ?? undefined,
    services: services.sort((a, b) => b.bytes - a.bytes),
  };
}

/** Checks a service's own periods, and shortens the finer ones that would otherwise outlast a coarser one. */
function checkedRetention(own: Partial<RetentionDays>, defaults: RetentionDays): Partial<RetentionDays> {
  const checked = { ...own };
  let coarser: number | undefined;
  for (const period of ['dayDays', 'hourDays', 'windowDays'] as const) {
    const most = Math.min(defaults[period], coarser ?? defaults[period]);
    if ((own[period] ?? most) > most) {
      throw new UserError(
        `${period} may be at most ${most}: no longer than the default, or than a coarser level is kept.`,
      );
    }
    checked[period] ??= most < defaults[period] ? most : undefined;
    coarser = checked[period];
  }
  return checked;
}

export const storageRoutes = [
  route({
    method: 'GET',
    path: 'storage',
    summary: 'Bytes and retention of each service',
    access: READ,
    answer: StorageAnswer,
    handle: ({ sql, grant }) => describeStorage(sql, grant.services),
  }),
  route({
    method: 'PUT',
    path: 'services/:name/retention',
    summary: 'Keep one service for less long',
    access: ADMIN,
    params: ServiceName,
    body: OwnRetention,
    answer: Retention,
    async handle(call) {
      const { id } = await serviceToChange(call);
      await writeServiceRetention(call.sql, id, checkedRetention(call.body, await readDefaults(call.sql)));
      return serviceToChange(call);
    },
  }),
  route({
    method: 'DELETE',
    path: 'services/:name',
    summary: 'Delete a service and all of its data',
    access: ADMIN,
    params: ServiceName,
    status: 204,
    async handle(call) {
      const service = await serviceToChange(call);
      await deleteService(call.sql, service);
      await purgeService(call.sql, service.id);
    },
  }),
];
