import { createHash } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import type { OutgoingWindow } from '../../agent/host/stream/window.ts';
import { callApi, sendJson } from '../../cli/api-client.ts';
import { ProfileBuilder } from '../../profile/builder.ts';
import { classTag, type FunctionInfo, marker, threadTag } from '../../profile/model.ts';
import { stackIds } from '../../profile/stack-id.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { AttachDeathSchema } from '../../proto/gen/fleetflame/v1/control_pb.ts';
import { HelloSchema } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import type { NewToken, TokenDraft } from '../../services/query/api/tokens-schema.ts';
import { saveAttachDeath } from '../../store/attach-turns.ts';
import { connect, type Sql } from '../../store/database.ts';
import { Host } from '../fleet/host.ts';
import { sendable } from '../fleet/windows.ts';
import { waitUntil } from '../support/process.ts';
import type { Server } from '../support/server.ts';
import { ask, type Fixture, startServerAt } from './fixture.ts';

/** Far from the end of an hour, so that no summary comes due while a test runs. */
export const LAST_VISIT_MS = Date.parse('2025-06-10T12:20:00Z');
/** By the last visit, the first has only day summaries left, the second hours too, and the third all levels. */
export const VISIT_AGES_MS = [100 * DAY_MS, 20 * DAY_MS, 2 * DAY_MS, 0];

const java = (name: string): FunctionInfo => ({ name, file: `${name.split('.').at(-2)}.java`, kind: 'java' });
const ROOT = [threadTag('http-N'), java('shop.Main.run')];
const PRICE = [...ROOT, java('shop.Cart.price')];
const TAX = [...PRICE, java('shop.Tax.rate')];
const FAILED = [ROOT[0], marker('[walk failed: in Java]')];
/** Text that a dump or a move could spoil. */
const ODD = [...ROOT, java(`shop.Größe.'a' "b" \\ {c}, (d) 🔥`), java('java.util.HashMap.get')];
const NATIVE = [...ROOT, ROOT[1], { name: 'inflate', file: '', kind: 'native' } as const];

type Stacks = [frames: FunctionInfo[], count: number, weight?: number][];

/** The period and the stacks of a window of each type. */
function typesOf(taxSamples: number, jitter: number): Record<string, [period: number, stacks: Stacks]> {
  const method = java('shop.Cart.price');
  // biome-ignore format: a type on each line
  return {
    cpu: [1e7, [[PRICE, 300 + jitter], [TAX, taxSamples + (jitter % 3)], [ODD, 200 - jitter], [NATIVE, 90], [FAILED, 1]]],
    wall: [5e7, [[PRICE, 150 + jitter], [NATIVE, 50]]],
    alloc: [1 << 19, [[[...TAX, classTag('byte[]')], 40, 2 ** 40 + jitter]]],
    lock: [1e4, [[[...PRICE, classTag('shop.Ledger')], 7, 123_456_789 + jitter]]],
    calls: [1, [[[method], 100]]],
    call_time: [1, [[[method], 100, 105_000]]],
    call_latency: [1, [[[method, marker(`[1024-1088 ns in ${method.name}]`)], 100]]],
  };
}

/** A minute of one JVM, in all types. */
function windowsOf(service: string, version: string, jvm: number, fromMs: number): OutgoingWindow[] {
  const runId = createHash('md5').update(`${service} ${version} ${jvm} ${fromMs}`).digest('hex');
  const labels = { version, env: 'prod', host: `web-${jvm}`, instance: runId.slice(0, 8), sampling_mode: 'async' };
  return [0, 1, 2, 3, 4, 5].flatMap((sequence) =>
    Object.entries(typesOf(version === '2' ? 250 : 50, (jvm * 5 + sequence * 3) % 7))
      .filter(([type]) => type === 'cpu' || (jvm === 0 && sequence < 2))
      .map(([type, [period, stacks]]) => {
        const builder = new ProfileBuilder();
        for (const [frames, count, weight = count * period] of stacks) {
          const stack = frames.flatMap((frame, depth) => [builder.functionIndex(frame), frame.file ? 10 * depth : 0]);
          builder.add(stack, count, weight);
        }
        const profile = sendable(builder.profile);
        return {
          ...{ service, runId, sequence, type, labels, period, profile, ids: stackIds(profile) },
          ...{ runStartMs: fromMs - DAY_MS, startMs: fromMs + sequence * 10_000, durationMs: 10_000 },
          ...{ failedSamples: Number(type === 'cpu'), droppedSamples: Number(sequence === 1) },
        };
      }),
  );
}

/** Version 2 of `shop`, which costs more, comes at the last visit. */
export function fleetAt(nowMs: number): OutgoingWindow[] {
  const isLast = nowMs === LAST_VISIT_MS;
  return (isLast ? [0, 1, 2, 3] : [0, 1]).flatMap((jvm) => [
    ...windowsOf('shop', '1', jvm, nowMs - 15 * MINUTE_MS),
    ...(isLast ? windowsOf('shop', '2', jvm, nowMs - 10 * MINUTE_MS) : []),
    ...(jvm === 0 ? windowsOf('search', '1', jvm, nowMs - 2 * HOUR_MS) : []),
  ]);
}

async function sendProfiles(server: Server, nowMs: number): Promise<void> {
  const host = new Host(server.grpcAddress);
  host.send(...fleetAt(nowMs));
  await host.delivered();
  const jvm = {
    service: 'shop',
    instance: 'shop-0',
    pid: 7,
    command: 'shop.Main',
    state: JvmState.PROFILED,
    labels: { env: 'prod' },
    control: {},
  };
  host.client.report({ jvms: [{ ...jvm, startUnixMs: BigInt(nowMs - DAY_MS), javaVersion: '21', mode: 'async' }] });
  await waitUntil('the report', async () => ((await ask(server, 'agents')) as { jvmCount: number }).jvmCount > 0);
  await host.client.stop();
  for (const minutes of [30, 20]) {
    const snapshot = { service: 'search', type: 'inuse_space', at: nowMs - minutes * MINUTE_MS };
    await server.import(`shop.Main.run;shop.Index.load ${minutes * 4096}\n`, snapshot);
  }
}

async function changeSettings(server: Server): Promise<void> {
  // No rule here expires, since that goes by Postgres's clock.
  await sendJson(server, 'POST', 'rules', {
    selector: '{env="prod"}',
    types: ['cpu', 'wall'],
    note: 'Slow "checkout"',
  });
  await sendJson(server, 'POST', 'rules', { selector: '{service_name="shop"}', intervals: { cpu: '20ms' } });
  await sendJson(server, 'POST', 'rules', { selector: '{}', probes: ['shop.Cart.*'] });
  await callApi(server, 'rules/3', {}, { method: 'DELETE' });
  await sendJson(server, 'PUT', 'sampling', { service: 'batch', sampling: 'off', note: 'Until it is mended' });
  await sendJson(server, 'PUT', 'services/search/retention', { dayDays: 300 });
  await sendJson(server, 'POST', 'services/shop/notes', { text: 'New cache', labels: { env: 'prod' } });
  await sendJson(server, 'PUT', 'channels/batch', { format: 'chat', url: server.url, services: ['batch-*'] });
  const { dashboard } = (await ask(server, 'dashboards/cpu')) as { dashboard: object };
  await sendJson(server, 'POST', 'dashboards', { ...dashboard, title: 'Shop' });
  await server.import('main 1\n', { service: 'moved', at: LAST_VISIT_MS - 30 * DAY_MS });
  await server.import('main 1\n', { service: 'deleted' });
  await callApi(server, 'services/deleted', {}, { method: 'DELETE' });
}

async function makeTokens({ url }: Server): Promise<Fixture['tokens']> {
  const create = async (token: string | undefined, draft: TokenDraft): Promise<string> =>
    (await sendJson<NewToken>({ url, token }, 'POST', 'tokens', draft)).token;
  const admin = await create(undefined, { name: 'root', scope: 'admin' });
  const ingest = await create(admin, { name: 'shop-hosts', scope: 'ingest', services: ['shop'] });
  const revoked = await create(admin, { name: 'former', scope: 'read' });
  await callApi({ url, token: admin }, 'tokens/former', {}, { method: 'DELETE' });
  await sendJson({ url, token: admin }, 'PUT', 'sampling', { service: 'reports', sampling: 'off' });
  return { admin, ingest, revoked };
}

async function isWorkDone(sql: Sql, nowMs: number): Promise<boolean> {
  const behind = await sql`
    select from services join summary_progress on service_id = id
    where summarised_serial < last_serial or totalled_serial < last_serial or hours_until_ms < ${nowMs - HOUR_MS}
      or days_until_ms < ${nowMs - DAY_MS} or totals_hourly_until_ms < ${nowMs - DAY_MS - HOUR_MS}
      or windows_from_ms < ${nowMs - 8 * DAY_MS} or hours_from_ms < ${nowMs - 91 * DAY_MS}`;
  return behind.length === 0;
}

/** Has real servers fill a database, over a hundred days of their clock. */
export async function writeHistory(databaseUrl: string): Promise<Fixture['tokens']> {
  const sql = connect({ url: databaseUrl }, 1);
  for (const ageMs of VISIT_AGES_MS) {
    const nowMs = LAST_VISIT_MS - ageMs;
    const server = await startServerAt({ nowMs }, { databaseUrl, args: ['--summary-interval', '200ms'] });
    await sendProfiles(server, nowMs);
    if (ageMs === 0) {
      await changeSettings(server);
      const death = create(AttachDeathSchema, { pid: 8, javaVersion: '21', evidence: 'SIGSEGV' });
      await saveAttachDeath(sql, 'batch', create(HelloSchema, { daemonId: 'web-0', hostName: 'web-0' }), death);
      await waitUntil('a finding', async () => (await sql`select from findings`).length > 0);
    }
    await waitUntil('the worker', () => isWorkDone(sql, nowMs));
    await server.stop();
  }
  // With no worker, so that the next release finds a window pending.
  const query = await startServerAt({ nowMs: LAST_VISIT_MS }, { databaseUrl, role: 'query' });
  await query.import('shop.Main.run;shop.Index.load 5\n', { service: 'search', at: LAST_VISIT_MS - MINUTE_MS });
  const tokens = await makeTokens(query);
  await query.stop();
  await sql.end();
  return tokens;
}
