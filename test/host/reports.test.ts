import { create, type MessageInitShape } from '@bufbuild/protobuf';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { AttachDeathSchema } from '../../proto/gen/fleetflame/v1/control_pb.ts';
import { HelloSchema } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { HostStatusSchema, JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import { packagePath } from '../../runtime/package.ts';
import {
  type AgentFilter,
  forgetServiceJvms,
  listAgents,
  listRunningJvms,
  type Sender,
  saveHostStatus,
} from '../../store/agents.ts';
import {
  allowAttach,
  endAttachTurn,
  listAttachRefusals,
  saveAttachDeath,
  takeAttachTurn,
} from '../../store/attach-turns.ts';
import { connect, type Sql } from '../../store/database.ts';
import { migrate } from '../../store/migrate.ts';
import { createToken, revokeToken } from '../../store/tokens.ts';
import { Postgres } from '../support/postgres.ts';

const NOW_MS = Date.UTC(2030, 0);
let postgres: Postgres;
let sql: Sql;

beforeAll(async () => {
  postgres = await Postgres.start();
  sql = connect({ url: await postgres.createDatabase() }, 2);
  await migrate(sql, packagePath('migrations'));
});
beforeEach(async () => void (await sql`truncate host_reports, tokens`));
afterAll(async () => {
  await sql.end();
  await postgres.stop();
});

function report(host: string, status: MessageInitShape<typeof HostStatusSchema>, agoMs = 0, sender?: Sender) {
  const hello = create(HelloSchema, { daemonId: `id-${host}`, hostName: host });
  return saveHostStatus(sql, hello, create(HostStatusSchema, status), NOW_MS - agoMs, sender);
}

const list = (filter: Partial<AgentFilter> = {}) => listAgents(sql, { limit: 200, ...filter }, NOW_MS);
const running = (service: string, pid = 1) => ({ service, pid, state: JvmState.PROFILED });

test('among 5,000 JVMs, those that need attention come first, and filters and the limit apply', async () => {
  for (let host = 0; host < 100; host++) {
    await report(`web-${host}`, { jvms: Array.from({ length: 50 }, (_, pid) => running(`service-${pid % 10}`, pid)) });
  }
  const abrupt = { service: 'z', state: JvmState.ENDED_ABRUPTLY, lostMs: 2500 };
  await report('zeta', { jvms: [{ ...running('y'), droppedSamples: 3n }, abrupt] }, 3 * MINUTE_MS);

  expect(await list({ limit: 2 })).toMatchObject({
    hostCount: 101,
    jvmCount: 5002,
    hosts: [{ name: 'zeta', state: 'silent', jvms: 2 }, { name: 'web-0' }],
    jvms: [
      { service: 'z', state: 'ended-abruptly', lostSeconds: 2.5, hostName: 'zeta' },
      { service: 'y', state: 'unknown', droppedSamples: 3 },
    ],
  });
  expect(await list({ service: 'service-3' })).toMatchObject({ hostCount: 100, jvmCount: 500 });
  expect(await list({ search: 'WEB-9' })).toMatchObject({ hostCount: 11, jvmCount: 550 });
  expect(await list({ search: '%' })).toMatchObject({ hostCount: 0, jvmCount: 0 });
  expect(await list({ hostId: 'id-zeta', state: 'unknown' })).toMatchObject({
    jvmCount: 1,
    states: [
      { state: 'ended-abruptly', jvms: 1 },
      { state: 'unknown', jvms: 1 },
    ],
  });
});

test('a report replaces the one before, and old ones are cleared away', async () => {
  await report('gone', {}, DAY_MS + 1);
  await report('one-run', { transient: true }, HOUR_MS + 1);
  await report('kept', { jvms: [running('a')] }, 2 * HOUR_MS);
  await report('kept', { stopping: true }, HOUR_MS + 1);
  expect(await list()).toMatchObject({ hosts: [{ name: 'kept', state: 'stopped' }], jvms: [] });
  await report('new', {});
  expect(await sql`select from host_reports`).toHaveLength(2);
});

test('odd text is stored, and a deleted service leaves the reports', async () => {
  const odd = { ...running('b'), reason: `\0${'x'.repeat(510)}🔥` };
  await report('web', { jvms: [running('a'), odd] });
  await forgetServiceJvms(sql, 'a');
  expect((await list()).jvms).toMatchObject([{ service: 'b', reason: `\ufffd${'x'.repeat(510)}…` }]);
});

test.each([
  [null, ['a']],
  [['a'], null],
  [['a'], ['a', 'b']],
])('a daemon whose token for %j gives way to one for %j is listed once, even if it was killed', async (...limits) => {
  const jvms = [{ ...running('a'), control: {} }];
  for (const services of limits) await report('web', { jvms }, 0, { name: '--ingest-token', services });
  expect(await list()).toMatchObject({ hostCount: 1, jvms: [{ state: 'profiled' }] });
  expect(await listRunningJvms(sql, NOW_MS, null)).toMatchObject([{ silence: '' }]);
});

test("the JVMs that a daemon's new token leaves out stay listed, and say why they are unknown", async () => {
  const jvms = [running('a', 1), running('b', 2)];
  await report('web', { jvms, stopping: true }, 1000);
  await report('web', { jvms }, 0, { name: 'team', services: ['a'] });
  expect(await list()).toMatchObject({
    hosts: [{ state: 'reporting' }],
    jvms: [
      { service: 'a', state: 'profiled' },
      { service: 'b', state: 'unknown', reason: expect.stringContaining('does not cover this service') },
    ],
  });
});

test('a JVM is unknown as soon as the token of its daemon is revoked, even if the name is used again', async () => {
  const grant = { name: 'hosts', scope: 'ingest', services: null } as const;
  await report('early', { jvms: [running('a')] }, 0, { name: '', services: null });
  await createToken(sql, grant);
  await report('web', { jvms: [running('b')] }, 0, grant);
  await sql`update tokens set created_ms = ${NOW_MS - 1}`;
  expect((await list()).jvms).toMatchObject([
    { service: 'b', state: 'profiled', reason: '' },
    { service: 'a', state: 'unknown', reason: expect.stringContaining('now needs a token') },
  ]);
  await revokeToken(sql, 'hosts');
  await createToken(sql, grant);
  await sql`update tokens set created_ms = ${NOW_MS + 1} where revoked_ms is null`;
  const reason = expect.stringContaining('token was revoked');
  expect(await list({ service: 'b' })).toMatchObject({
    hosts: [{ state: 'silent', reason }],
    jvms: [{ state: 'unknown', reason }],
  });
});

test('a JVM with an uncollected spool counts as running, unless another daemon steers it', async () => {
  const uncollected = (pid) => ({ service: 'a', pid, state: JvmState.NOT_PROFILED, control: { obstacle: 'spool' } });
  await report('web', { jvms: [uncollected(1), uncollected(2)] });
  const status = create(HostStatusSchema, { jvms: [{ ...running('a', 2), control: {} }] });
  await saveHostStatus(sql, create(HelloSchema, { daemonId: 'one-run', hostName: 'web' }), status, NOW_MS);
  expect((await listRunningJvms(sql, NOW_MS, null)).map(({ control }) => control.obstacle)).toEqual(['spool', '']);
});

test("one daemon at a time has a service's turn to attach, and none has after a death", async () => {
  const [a, b] = ['a', 'b'].map((name) => create(HelloSchema, { daemonId: name, hostName: `host-${name}` }));
  const waits = expect.stringMatching(/^Waiting for its turn/);
  expect([await takeAttachTurn(sql, 'shop', a), await takeAttachTurn(sql, 'other', b)]).toEqual(['', '']);
  await endAttachTurn(sql, 'shop', b);
  expect([await takeAttachTurn(sql, 'shop', b), await takeAttachTurn(sql, 'shop', a)]).toEqual([waits, '']);
  await sql`update attach_turns set until_ms = 0`;
  expect(await takeAttachTurn(sql, 'shop', b)).toBe('');

  // From the daemon whose turn has lapsed.
  await saveAttachDeath(sql, 'shop', a, create(AttachDeathSchema, { pid: 7, evidence: 'It crashed\0' }));
  await saveAttachDeath(sql, 'shop', b, create(AttachDeathSchema, { pid: 8 }));
  await endAttachTurn(sql, 'shop', b);
  await sql`update attach_turns set until_ms = 0`;
  for (const hello of [a, b]) expect(await takeAttachTurn(sql, 'shop', hello)).toMatch(/JVM 7 .* on host-a/);
  expect(await listAttachRefusals(sql, null)).toMatchObject([{ service: 'shop', evidence: 'It crashed\ufffd' }]);
  expect(await listAttachRefusals(sql, ['other'])).toEqual([]);

  await allowAttach(sql, 'shop');
  expect(await takeAttachTurn(sql, 'shop', a)).toBe('');
  await expect(allowAttach(sql, 'shop')).rejects.toThrow('is not refused');
});
