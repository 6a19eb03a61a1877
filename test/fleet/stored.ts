import { expect } from 'vitest';
import { sum } from '../../profile/model.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import { sumCounts } from '../../store/counts.ts';
import type { Sql } from '../../store/database.ts';
import { findService, type Service } from '../../store/services.ts';
import { listWindows } from '../../store/windows.ts';
import { waitUntil } from '../support/process.ts';
import { noFunctions, type Server } from '../support/server.ts';
import { PAST_HOUR_MS, type Table, type TestWindow, tableOf } from './windows.ts';

const ALL_TIME = { from: PAST_HOUR_MS - 4 * DAY_MS, to: PAST_HOUR_MS + 5 * HOUR_MS };

/** A matcher that takes every window, and that summaries cannot answer. */
export const BY_INSTANCE = 'instance=~".+"';

export async function storedTable(server: Server, service: string, matchers = '', range = ALL_TIME): Promise<Table> {
  const query = `cpu{service_name="${service}"${matchers && `,${matchers}`}}`;
  const { functions } = await server
    .get<FunctionsAnswer>('functions', { query, ...range, limit: 1_000_000 })
    .catch(noFunctions);
  return Object.fromEntries(functions.map(({ name, self, total }) => [name, [self, total]]));
}

export function summarised(sql: Sql, name: string): Promise<void> {
  return waitUntil(`the summaries of ${name}`, async () => {
    const service = await findService(sql, name);
    return service && service.summarisedSerial === service.lastSerial;
  });
}

/** Checks that a service holds exactly these windows: by rows and by queries, in its windows and in its summaries. */
export async function expectStored(server: Server, sql: Sql, sent: TestWindow[]): Promise<void> {
  const { service } = sent[0];
  await summarised(sql, service);
  const expected = { windows: sent.length, weight: sum(sent.map(({ profile }) => sum(profile.weights))) };
  const { id, lastSerial } = (await findService(sql, service)) as Service;
  const windows = await listWindows(sql, { serviceId: id, throughSerial: lastSerial + 1000 }, Infinity);
  const [minutes] = await sql`
    select sum(windows) as windows, sum(weight) as weight from summaries where service_id = ${id} and span_ms = ${MINUTE_MS}`;
  expect([sumCounts(windows), minutes]).toMatchObject([expected, expected]);
  expect(await storedTable(server, service, BY_INSTANCE)).toEqual(tableOf(sent));
  expect(await storedTable(server, service)).toEqual(tableOf(sent));
}
