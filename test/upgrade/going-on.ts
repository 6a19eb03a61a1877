import { expect } from 'vitest';
import { getJson } from '../../cli/api-client.ts';
import { DAY_MS, MINUTE_MS } from '../../profile/time.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import { connect } from '../../store/database.ts';
import { deliver } from '../fleet/host.ts';
import { summarised } from '../fleet/stored.ts';
import { PERIOD_NS, windowOf } from '../fleet/windows.ts';
import type { Server } from '../support/server.ts';
import { ask, type Fixture } from './fixture.ts';

/** Checks that a server on a fixture's data takes more, and knows a resent window and a revoked token. */
export async function expectToGoOn(server: Server, { sent, nowMs, tokens }: Fixture): Promise<void> {
  const total = async (): Promise<number> =>
    ((await ask(server, `functions?from=${nowMs - DAY_MS}&to=${nowMs}`)) as FunctionsAnswer).total;
  const before = await total();
  const startMs = nowMs - MINUTE_MS;
  const resent = windowOf(sent.service, { 'main;resent': 1000 }, { ...sent, startMs });
  const next = windowOf(sent.service, { 'main;next': 3 }, { ...sent, sequence: 1000, startMs });
  const { deliveries } = await deliver(server.grpcAddress, [resent, next], tokens.ingest);
  expect(deliveries.map(({ outcome }) => outcome).sort()).toEqual(['duplicate', 'stored']);
  await server.import('main;first 4', { service: 'newcomer', at: startMs });
  await expect(getJson({ url: server.url, token: tokens.revoked }, 'types')).rejects.toThrow('was revoked');
  const sql = connect({ url: server.options.databaseUrl ?? '' }, 1);
  for (const service of [sent.service, 'newcomer']) await summarised(sql, service);
  await sql.end();
  expect(await total()).toBe(before + 7 * PERIOD_NS);
}
