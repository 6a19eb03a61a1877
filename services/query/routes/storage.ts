import { Type } from 'typebox';
import { checkWithin, type ServiceLimit } from '../../../profile/access.ts';
import { quote, UserError } from '../../../profile/errors.ts';
import { sum } from '../../../profile/model.ts';
import { ADMIN, READ } from '../../../runtime/access/needs.ts';
import type { Sql } from '../../../store/database.ts';
import { deleteService, purgeDeletedServices, readDefaults, writeServiceRetention } from '../../../store/retention.ts';
import { visibleServices } from '../../../store/selection/selection.ts';
import { findService, type Retention as RetentionDays, type Service } from '../../../store/services.ts';
import { serviceSize, storedBytes } from '../../../store/sizes.ts';
import { OwnRetention, Retention, ServiceName, StorageAnswer } from '../api/storage.ts';
import type { Api, QueryContext } from '../context.ts';

async function existingService(sql: Sql, name: string): Promise<Service> {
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

export function addStorageRoutes(app: Api, { sql }: QueryContext): void {
  app.get(
    '/api/v1/storage',
    {
      config: { access: READ },
      schema: { summary: 'Bytes and retention of each service', response: { 200: StorageAnswer } },
    },
    ({ grant }) => describeStorage(sql, grant.services),
  );
  app.put(
    '/api/v1/services/:name/retention',
    {
      config: { access: ADMIN },
      schema: {
        summary: 'Keep one service for less long',
        params: ServiceName,
        body: OwnRetention,
        response: { 200: Retention },
      },
    },
    async ({ params, body, grant }) => {
      checkWithin(grant.services, params.name);
      const { id } = await existingService(sql, params.name);
      await writeServiceRetention(sql, id, checkedRetention(body, await readDefaults(sql)));
      return existingService(sql, params.name);
    },
  );
  app.delete(
    '/api/v1/services/:name',
    {
      config: { access: ADMIN },
      schema: { summary: 'Delete a service and all of its data', params: ServiceName, response: { 204: Type.Null() } },
    },
    async ({ params, grant }, reply) => {
      checkWithin(grant.services, params.name);
      await deleteService(sql, await existingService(sql, params.name));
      await purgeDeletedServices(sql);
      return reply.status(204).send(null);
    },
  );
}
