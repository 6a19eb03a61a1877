import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { groupBy } from '../../profile/lists.ts';
import { HOUR_MS } from '../../profile/time.ts';
import { servicesByNode } from '../../store/citus/nodes.ts';
import { connect } from '../../store/database.ts';
import { partitionDays } from '../../store/partitions.ts';
import { findService } from '../../store/services.ts';
import { deliver, Host } from '../fleet/host.ts';
import { expectStored, storedTable } from '../fleet/stored.ts';
import { newRunId, PAST_HOUR_MS, windowOf } from '../fleet/windows.ts';
import { waitUntil } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { Cluster } from './cluster.ts';

const SERVICES = ['cart', 'search', 'billing', 'mail', 'stock', 'login'];
const RANGE = { from: PAST_HOUR_MS, to: PAST_HOUR_MS + HOUR_MS };
let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.connect();
});
afterAll(() => cluster.stop());

/** A server on a new database, and a source of windows that remembers them. */
async function startFleet(workers?: string[]) {
  const url = await (workers ? cluster.createDistributedDatabase(workers) : cluster.createDatabase());
  const server = await startServer({ databaseUrl: url, args: ['--summary-interval', '500ms'] });
  const sql = connect({ url }, 2);
  onTestFinished(() => Promise.all([server.stop(), sql.end()]));
  const runIds = new Map(SERVICES.map((service) => [service, newRunId()]));
  const sent = [];
  const next = (service: string) => {
    const sequence = sent.length;
    const header = { runId: runIds.get(service), sequence, startMs: PAST_HOUR_MS + ((sequence * 7000) % 1_200_000) };
    sent.push(windowOf(service, { 'main;work': 3, [`main;step${sequence}`]: 1 }, header));
    return sent[sequence];
  };
  const expectAllStored = async (services = SERVICES) => {
    for (const name of services) await expectStored(server, sql, groupBy(sent, ({ service }) => service).get(name));
  };
  await deliver(server.grpcAddress, SERVICES.map(next));
  return { url, server, sql, sent, next, expectAllStored };
}

test('a service needs only its own node, one that is down is named, and its windows wait for it', async () => {
  const { url, server, sql, next, expectAllStored } = await startFleet();
  const [[, [kept, deleted]], [downNode, [cutOff]]] = [...(await servicesByNode(sql))].sort(
    ([, a], [, b]) => b.length - a.length,
  );
  await expect.poll(async () => (await partitionDays(sql)).at(-1) * 24 * HOUR_MS).toBeGreaterThan(Date.now());
  const bringBack = await cluster.takeDown(downNode, url);

  const host = new Host(server.grpcAddress);
  onTestFinished(() => host.client.stop());
  host.send(...Array.from({ length: 100 }, () => next(cutOff)));
  for (let round = 0; round < 3; round++) {
    host.send(...Array.from({ length: 20 }, () => next(kept)));
    await expect.poll(() => host.unanswered).toBe(100);
  }
  await expectAllStored([kept]);
  await expect.poll(async () => (await findService(sql, kept)).totalledSerial).toBe(61);

  const { paths } = await (await fetch(`${server.url}/openapi.json`)).json();
  const routes = Object.entries(paths).flatMap(([path, { get }]) => {
    const names = get?.parameters?.map(({ name }) => name) ?? [];
    return path.startsWith('/api/v1/') && names.includes('query') ? [{ route: path.slice(8), names }] : [];
  });
  expect(routes.length).toBeGreaterThan(10);
  const ask = async (route: string, names: string[], selector: string) => {
    const query =
      { growth: `live{${selector}}`, 'endpoints/slow': `wall{${selector},endpoint="GET /"}` }[route] ??
      `cpu{${selector}}`;
    const all = { query, baseQuery: query, ...RANGE, baseFrom: RANGE.from - HOUR_MS, baseTo: RANGE.from, name: 'work' };
    const given = Object.entries({ ...all, format: 'pprof' }).filter(
      ([name]) => names.includes(name) && (name !== 'format' || route === 'export'),
    );
    const reply = await server.fetch(`${route}?${new URLSearchParams(given)}`);
    return { route, selector, status: reply.status, text: reply.ok ? '' : await reply.text() };
  };
  const failed = [];
  for (const { route, names } of routes) {
    for (const more of ['', ',instance=~".+"', ',version="none"'])
      failed.push(await ask(route, names, `service_name="${kept}"${more}`));
  }
  expect(failed.filter(({ status }) => status !== 200)).toEqual([]);
  for (const selector of [`service_name="${cutOff}"`, '']) {
    expect(await ask('flamegraph', ['query'], selector)).toMatchObject({
      status: 503,
      text: expect.stringContaining(`The database node ${downNode} does not answer`),
    });
  }
  expect((await server.fetch(`services/${deleted}`, { method: 'DELETE' })).status).toBe(204);

  await bringBack();
  await host.delivered();
  expect(new Set(host.deliveries.map(({ outcome }) => outcome))).toEqual(new Set(['stored']));
  await expectAllStored([kept, cutOff]);
});

test('a commit is one call on its node, and a query of the fleet runs on the nodes side by side', async () => {
  const { url, server, sql, expectAllStored } = await startFleet();
  await expectAllStored();
  for (const [node, [name]] of await servicesByNode(sql)) {
    const { id } = await findService(sql, name);
    const plan = await sql.begin((transaction) => transaction.unsafe(`explain select commit_windows(${id}, '{}', '')`));
    expect(JSON.stringify(plan)).toMatch(new RegExp(`Task Count: 1.*host=${node.replace(':', ' port=')} `));
  }

  // Each node holds the query up until it has reached both.
  const reached = new Set<string>();
  const locked = new Set<string>();
  const workers = cluster.workers.slice(0, 2);
  const holding = workers.map((node) =>
    cluster.on(node, url, (onNode) =>
      onNode.begin(async (transaction) => {
        await transaction`set local citus.enable_manual_changes_to_shards = on`;
        await transaction`set local citus.show_shards_for_app_name_prefixes = '*'`;
        const shards = await transaction`select oid, relname from pg_class where relname ~ '^long_summaries_\\d+$'`;
        await transaction.unsafe(`lock table ${shards.map(({ relname }) => relname)}`);
        locked.add(node);
        await waitUntil(
          'the query on both nodes',
          async () => {
            await transaction`select pg_stat_clear_snapshot()`;
            const waiting = await transaction`
            select from pg_stat_activity where wait_event_type = 'Lock' and query like '%treeBytes%' or
              wait_event_type = 'Lock' and query like '%length(tree) AS%'`;
            if (waiting.length > 0) reached.add(node);
            return reached.size === 2;
          },
          20_000,
        );
      }),
    ),
  );
  await Promise.race([waitUntil('the locks', () => locked.size === 2), ...holding]);
  const [{ total }] = await Promise.all([server.get('functions', { query: 'cpu', ...RANGE }), ...holding]);
  expect(total).toBe(SERVICES.length * (await storedTable(server, 'cart')).main[1]);

  const [{ bytes: onCoordinator }] = await sql`
    select sum(pg_total_relation_size(oid)) as bytes from pg_class where relkind = 'r' and relnamespace = 'public'::regnamespace`;
  const [{ bytes: inShards }] = await sql`select sum(citus_total_relation_size(inhrelid)) as bytes from pg_inherits
    where inhparent = 'segments'::regclass`;
  expect((await server.get('storage')).bytes).toBeGreaterThan(onCoordinator + inShards);
});

test('a node is added and takes its shards under load, and no window is lost or counted twice', async () => {
  const [first, second] = cluster.workers;
  const { url, server, sql, sent, next, expectAllStored } = await startFleet([first]);
  const host = new Host(server.grpcAddress);
  onTestFinished(() => host.client.stop());
  let isOver = false;
  const sending = (async () => {
    for (; !isOver; await sleep(200)) if (host.unanswered < 50) host.send(...SERVICES.map(next));
  })();
  const answers = [];
  const asking = (async () => {
    for (; !isOver; await sleep(200)) {
      const { samples } = await server.get('timeline', { query: 'cpu', ...RANGE, points: 1 });
      answers.push({ samples, sent: 4 * sent.length });
    }
  })();

  const moving = async () => {
    await cluster.addWorker(url, second);
    const before = host.deliveries.length;
    await cluster.on(
      cluster.coordinator,
      url,
      (admin) => admin`select rebalance_table_shards(rebalance_strategy => 'by_shard_count')`,
    );
    const after = host.deliveries.length;
    expect(after).toBeGreaterThan(before);
    await waitUntil('more windows', () => host.deliveries.length > after + 12);
  };
  await Promise.all([
    moving().finally(() => {
      isOver = true;
    }),
    sending,
    asking,
  ]);

  expect([...(await servicesByNode(sql)).keys()].sort()).toEqual([first, second].sort());
  await host.delivered();
  await expectAllStored();
  expect(
    answers.filter(({ samples, sent }, i) => !(samples <= sent && samples >= (answers[i - 1]?.samples ?? 0))),
  ).toEqual([]);
});
