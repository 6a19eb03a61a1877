import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import type { Role } from '../../cli/server/serve.ts';
import { groupBy } from '../../profile/lists.ts';
import { HOUR_MS } from '../../profile/time.ts';
import { connect } from '../../store/database.ts';
import { Postgres } from '../support/postgres.ts';
import { waitUntil } from '../support/process.ts';
import { Redis } from '../support/redis.ts';
import { startServer } from '../support/server.ts';
import { TcpProxy } from '../support/tcp-proxy.ts';
import { Host } from './host.ts';
import { BY_INSTANCE, expectStored, storedTable } from './stored.ts';
import { newRunId, PAST_HOUR_MS, type TestWindow, windowOf } from './windows.ts';

const SEED = Number(process.env.FAULT_SEED ?? 1);
const SERVICES = ['cart', 'search', 'billing'];
/** Hosts send no more past this, so that a slow machine gets less to do. */
const MAX_BACKLOG = 20;

/** Whole numbers below a limit, from the Lehmer generator. */
function seeded(seed: number): (limit: number) => number {
  let state = seed;
  return (limit) => {
    state = (state * 48271) % 2147483647;
    return state % limit;
  };
}

/** Windows of twelve JVMs, late and on time, with stacks that recur and stacks that are new. */
function* traffic(): Generator<TestWindow, never> {
  const random = seeded(SEED);
  const runIds = Array.from({ length: 12 }, newRunId);
  for (let count = 0; ; count++) {
    const samples = { [`main;handle${random(10)};new${count}`]: 1 };
    for (let i = 0; i < 15; i++) samples[`main;handle${random(10)};step${random(20)}`] = 1 + random(50);
    const jvm = count % runIds.length;
    yield windowOf(SERVICES[jvm % SERVICES.length], samples, {
      runId: runIds[jvm],
      sequence: Math.floor(count / runIds.length),
      startMs: random(4) === 0 ? PAST_HOUR_MS + random(120_000) : Date.now() - 10_000,
      labels: { version: String(jvm % 2) },
    });
  }
}

test(`stored totals equal sent totals through kills, cut connections, a failover and a restore (seed ${SEED})`, async () => {
  const [postgres, redis] = await Promise.all([Postgres.start(), Redis.start()]);
  const directUrl = await postgres.createDatabase();
  const [ingestToPostgres, toPostgres, toRedis] = await Promise.all(
    [postgres, postgres, redis].map(({ port }) => TcpProxy.start(port)),
  );
  const start = (role: Role) =>
    startServer({
      role,
      // The proxy must read the replies.
      databaseUrl: `${(role === 'ingest' ? ingestToPostgres : toPostgres).reroute(directUrl)}?sslmode=disable`,
      args: ['--summary-interval', '500ms', '--redis-url', toRedis.reroute(redis.url)],
    });
  const roles = ['ingest', 'ingest', 'query', 'query', 'worker', 'worker'] as const;
  const servers = await Promise.all(roles.map(start));
  const ingestPorts = () => servers.slice(0, 2).map(({ options }) => options.grpcPort ?? 0);
  const toIngest = await TcpProxy.start(...ingestPorts());
  const hosts = Array.from({ length: 6 }, () => new Host(toIngest.address));
  const random = seeded(SEED + 1);

  const sent: TestWindow[] = [];
  const windows = traffic();
  const pick = seeded(SEED + 2);
  const sending = setInterval(() => {
    const host = hosts[pick(5)];
    if (host.unanswered >= MAX_BACKLOG) return;
    const window = windows.next().value;
    sent.push(window);
    host.send(window);
  }, 20);
  onTestFinished(async () => {
    clearInterval(sending);
    await Promise.all(hosts.map(({ client }) => client.stop()));
  });

  // No answer, even in the thick of it, may hold less than an earlier one or more than was sent.
  let isOver = false;
  const answers: { total: number; sent: number }[] = [];
  const asking = (async () => {
    for (let turn = 0; !isOver; turn++, await sleep(300)) {
      const table = await storedTable(servers[2 + (turn % 2)], 'cart').catch(() => undefined);
      const ofCart = sent.filter(({ service }) => service === 'cart').flatMap(({ profile }) => profile.weights);
      if (table) answers.push({ total: table.main?.[1] ?? 0, sent: ofCart.reduce((a, b) => a + b, 0) });
    }
  })();

  const kills = servers.map((_, index) => async () => {
    expect(servers[index].process.isRunning, servers[index].process.stderr).toBe(true);
    await servers[index].stop('SIGKILL');
    servers[index] = await start(roles[index]);
    toIngest.targetPorts = ingestPorts();
  });
  // A commit whose answer is lost is the moment at which a window could count twice.
  const loseCommitAnswer = () => ingestToPostgres.cutAtReply(/COMMIT\0|tC.{4}SELECT 1\0Z.{4}I/s);
  const faults: (() => unknown)[] = [
    ...kills,
    ...[() => postgres.restart(), () => redis.command('flushall')],
    () => redis.stop().then(() => redis.launch()),
    ...[toIngest, toIngest, toIngest, ingestToPostgres, toPostgres, toRedis].map((proxy) => () => proxy.cut()),
    ...[loseCommitAnswer, loseCommitAnswer, loseCommitAnswer],
  ];
  await waitUntil('windows to flow', () => hosts.slice(0, 5).every(({ deliveries }) => deliveries.length > 0));
  while (faults.length > 0) {
    await sleep(100 + random(500));
    await faults.splice(random(faults.length), 1)[0]();
  }
  isOver = true;
  await asking;

  /** Lets every process cache the numbers of some more commits. */
  const goOn = async () => {
    const answered = () => hosts.flatMap(({ deliveries }) => deliveries).length;
    const enough = answered() + 50;
    await waitUntil('more windows to be stored', () => answered() >= enough);
    for (const query of servers.slice(2, 4)) {
      for (const service of SERVICES) await expect.poll(() => storedTable(query, service, BY_INSTANCE)).toBeDefined();
    }
  };
  await goOn();
  // A cluster that is known only by its URL has no replica to promote.
  const failovers = postgres instanceof Postgres ? [() => postgres.laggingReplica()] : [];
  for (const backUp of [...failovers, () => postgres.dump(directUrl)]) {
    const goBack = await backUp();
    await goOn();
    await goBack();
    await goOn();
  }
  clearInterval(sending);
  await Promise.all(hosts.map((host) => host.delivered()));
  // The last host stands for daemons that died before they could delete what was acknowledged. So it also brings back
  // the commits that Postgres lost, after their numbers have been given to other stacks.
  hosts[5].send(...sent);
  await hosts[5].delivered();
  expect(new Set(hosts[5].deliveries.map(({ outcome }) => outcome))).toEqual(new Set(['stored', 'duplicate']));

  expect(hosts.flatMap((host) => host.deliveries).filter(({ outcome }) => outcome === 'rejected')).toEqual([]);
  expect(hosts.slice(0, 5).flatMap(({ deliveries }) => deliveries.map(({ outcome }) => outcome))).toContain(
    'duplicate',
  );
  expect(answers.length).toBeGreaterThan(0);
  expect(answers.filter(({ total, sent }, i) => total > sent || total < (answers[i - 1]?.total ?? 0))).toEqual([]);
  const sql = connect({ url: directUrl }, 1);
  onTestFinished(() => sql.end());
  for (const ofService of groupBy(sent, ({ service }) => service).values()) {
    for (const query of servers.slice(2, 4)) await expectStored(query, sql, ofService);
  }
  const inPastHour = sent.filter(({ startMs }) => startMs < PAST_HOUR_MS + HOUR_MS);
  await expect
    .poll(async () => {
      const [row] = await sql`
        select (select sum(windows) from instance_totals) as totalled,
          (select sum(windows) from summaries where span_ms = ${HOUR_MS} and start_ms = ${PAST_HOUR_MS}) as hourly`;
      return row;
    })
    .toEqual({ totalled: sent.length, hourly: inPastHour.length });
  expect(await Promise.all(servers.map((server) => server.stop()))).toEqual(roles.map(() => 0));
}, 420_000);
