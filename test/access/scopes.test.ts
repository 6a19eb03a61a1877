import { subscribe } from 'node:diagnostics_channel';
import { createRequire } from 'node:module';
import { fromJson, toBinary } from '@bufbuild/protobuf';
import { Server as GrpcServer } from '@grpc/grpc-js';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { sendJson } from '../../cli/api-client.ts';
import type { RunningServer } from '../../cli/server/serve.ts';
import { HOUR_MS } from '../../profile/time.ts';
import { JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import { ExportRequestSchema } from '../../proto/gen/outside/otlp_pb.ts';
import { packagePath } from '../../runtime/package.ts';
import { EXPORT_METHOD } from '../../services/ingest/push/otlp-service.ts';
import { querierViews } from '../../services/query/grafana/grafana-views.ts';
import { insertFinding } from '../../store/compare/stored-findings.ts';
import { connect, type Sql } from '../../store/database.ts';
import { findService, listServices } from '../../store/services.ts';
import { RawStream } from '../fleet/raw-stream.ts';
import { summarised } from '../fleet/stored.ts';
import { newRunId, PAST_HOUR_MS, windowOf } from '../fleet/windows.ts';
import { otlpJson, pprof, pushRequest } from '../foreign/bodies.ts';
import { Postgres } from '../support/postgres.ts';
import { requestEntries, taggedBatch, traceIdOf, writeBatches } from '../support/served.ts';
import { Server } from '../support/server.ts';
import { ADMIN, bearer, call, callRpc, newToken, revoke } from './requests.ts';

const [OWN, OTHER] = ['shop', 'zebra'];
const [from, to] = [PAST_HOUR_MS - HOUR_MS, PAST_HOUR_MS + HOUR_MS];
const TRACE = traceIdOf(1);
const CPU_ID = 'process_cpu:cpu:nanoseconds:cpu:nanoseconds';

// In this process, so that its routes can be seen; and from dist, where its threads are.
const { startServe } = createRequire(import.meta.url)(packagePath('dist', 'node', 'serve.js'));
const QUIET = { httpPort: 0, grpcPort: 0, logLevel: 'silent' };

const routes: string[] = [];
let postgres: Postgres;
let running: RunningServer;
let server: Server;
let sql: Sql;
/** An admin's, for one service: whatever it cannot do, no narrower token can. */
let token: string;

beforeAll(async () => {
  subscribe('fastify.initialization', ({ fastify }) => {
    fastify.addHook('onRoute', ({ method, url }) => routes.push(...[method].flat().map((each) => `${each} ${url}`)));
    fastify.register(async (scope) => void scope.get('/undeclared', { schema: { hide: true } }, () => 'secret'));
  });
  const register = vi.spyOn(GrpcServer.prototype, 'register');
  postgres = await Postgres.start();
  const databaseUrl = await postgres.createDatabase();
  running = await startServe({ ...QUIET, databaseUrl, adminToken: `${ADMIN}\n`, summaryInterval: 200 });
  routes.push(...register.mock.calls.map(([path]) => `RPC ${path}`));
  server = new Server(undefined, running.url, running.grpcAddress, { token: ADMIN });
  sql = connect({ url: databaseUrl }, 1);
  token = await newToken(server.url, 'shop-team', 'admin', [OWN]);
});
afterAll(() => Promise.all([sql.end(), running.stop()]));

const ask = (method: string, path: string, body?: unknown, as = token, headers = {}) =>
  call(server.url + path, { method, body, headers: { ...bearer(as), ...headers } });

const dashboardOf = (title: string, query: string) => ({
  ...{ formatVersion: 1, title, from: 'now-1h', to: 'now', variables: [] },
  panels: [{ id: 'a', kind: 'table', title, query, x: 0, y: 0, w: 6, h: 6 }],
});

async function report(daemonId: string, services: string[], as = ADMIN, lastProblem = '') {
  const stream = await RawStream.open(server.grpcAddress, { token: as }, { daemonId, hostName: daemonId });
  const jvms = services.map((service) => ({
    service,
    instance: `${service}-1`,
    state: JvmState.PROFILED,
    control: {},
  }));
  stream.write({ case: 'status', value: { jvms, lastProblem } });
  stream.connection.call.end();
  await stream.ended;
}

/** Gives a service some of everything that the server keeps. Returns its dashboard's id. */
async function populate(service: string, hostmates: string[], startMs: number): Promise<string> {
  const stream = await RawStream.open(server.grpcAddress, { token: ADMIN });
  const samples = { 'main;common.work': 5, [`main;common.work;${service}.Secret.run`]: 7 };
  for (const [version, type] of ['cpu', 'cpu', 'calls', `${service}_type`, 'live'].entries()) {
    const labels = { version: `${service}-${version}`, [`${service}_label`]: service, host: `${service}-host` };
    const unit = type.endsWith('_type') ? 'count' : undefined;
    expect(await stream.send(windowOf(service, samples, { type, labels, startMs }), { unit })).toMatchObject({
      outcome: 'STORED',
    });
  }
  const header = { startMs, labels: { instance: `${service}-1` } };
  const request = { endpoint: 'GET /', nanos: 1e7, traceId: TRACE };
  const sample = { ...request, stack: `main;${service}.Secret.run`, count: 1, weight: 1e7 };
  await writeBatches(sql, service, [
    taggedBatch(requestEntries([request, { endpoint: 'GET /', nanos: 1e6 }]), { ...header, type: 'requests' }),
    taggedBatch([sample], { ...header, type: 'cpu' }),
  ]);
  await report('shared-host', [service, ...hostmates], ADMIN, `A window of ${service} was set aside`);
  await report(`${service}-host`, [service]);
  const times = { from: `${from}`, to: `${to}`, baseFrom: `${from}`, baseTo: `${to}` };
  const comparison = { query: `cpu{service_name="${service}"}`, base: 'cpu', ...times };
  const finding = { kind: 'release', type: 'cpu', sentence: service, culprit: service, change: 1 };
  await insertFinding(sql, (await findService(sql, service)).id, service, { ...finding, comparison }, from + 1);
  await sendJson(server, 'POST', `services/${service}/notes`, { text: service, at: `${from + 1}` });
  const rule = { selector: `{service_name="${service}"}`, probes: [`com.${service}.Secret.*`], note: service };
  await sendJson(server, 'POST', 'rules', rule);
  await sendJson(server, 'PUT', 'sampling', { service, sampling: 'off', note: service });
  await sendJson(server, 'PUT', `channels/${service}`, { format: 'json', url: server.url, services: ['none'] });
  await summarised(sql, service);
  return (await sendJson(server, 'POST', 'dashboards', dashboardOf(service, comparison.query))).id;
}

/** Every way to read, as `[route, method, path, body]`: about the fleet, and about the other service by name. */
async function questions(): Promise<[string, string, string, object?][]> {
  const { paths } = JSON.parse((await ask('GET', '/openapi.json')).text);
  const routes = Object.keys(paths).filter(
    (path) => paths[path].get?.security?.length && !/openapi|metrics|session/.test(path),
  );
  const subjects = [
    ['cpu', '{}', {}],
    ['cpu', `{service_name="${OWN}"}`, { service: OWN }],
    ['cpu', `{service_name="${OTHER}"}`, { service: OTHER, hostId: `${OTHER}-host` }],
    ['cpu', `{${OTHER}_label="none"}`, { search: OTHER }],
    [`${OTHER}_type`, '{}', { service: '*' }],
  ] as const;
  return subjects.flatMap(([type, selector, filters]) => {
    const typeId = type === 'cpu' ? CPU_ID : `${type}:${type}:count:${type}:count`;
    const [pyroscope, until] = [typeId + selector, to];
    const stacks = { profileTypeID: typeId, labelSelector: selector, start: from, end: to };
    const connectBody = {
      ...stacks,
      matchers: [selector],
      name: 'service_name',
      step: 3600,
      spanSelector: [TRACE.slice(-16)],
      left: stacks,
      right: stacks,
    };
    const gets = routes.map((route) => {
      const picked = route.endsWith('slow') ? selector.replace('{', '{endpoint="GET /",') : selector;
      const onlyType = { calls: 'calls', growth: 'live' }[route.split('/').at(-1)];
      const query = route.includes('pyroscope') ? pyroscope : (onlyType ?? type) + picked;
      const sides = {
        leftQuery: query,
        leftFrom: from,
        leftUntil: to,
        rightQuery: query,
        rightFrom: from,
        rightUntil: to,
      };
      const name = /function|sightings/.test(route) ? { name: 'common.work' } : {};
      const search = new URLSearchParams({ query, base: query, from, to, until, ...sides, ...name, ...filters });
      return [route, 'GET', `${route.replace('{id}', '2')}?${search}`];
    });
    const posts = [
      ['/api/v1/flamegraph', { query: type + selector, from: `${from}`, to: `${to}` }],
      ['/api/v1/rules/preview', { selector, types: ['cpu'] }],
      ...Object.keys(querierViews).map((name) => [`/querier.v1.QuerierService/${name}`, connectBody]),
    ];
    return [...gets, ...posts.map(([path, body]) => [path, 'POST', path, body])];
  });
}

async function answers(as: string): Promise<Record<string, string[]>> {
  const byRoute = {};
  const asked = await questions();
  const replies = await Promise.all(asked.map(([, method, path, body]) => ask(method, path, body, as)));
  for (const [index, { status, text }] of replies.entries()) {
    // These move with the clock, or with the worker's progress.
    const steady = text.replace(/"(nowMs|completeUntilMs|lastSeenMs|bytes|summaryBytes|totalsBytes)":\d+/g, '');
    byRoute[asked[index][0]] = [...(byRoute[asked[index][0]] ?? []), `${status} ${steady}`];
  }
  return byRoute;
}

let otherDashboard: string;

test("no answer to a token for one service changes when another service comes, though each of an admin's does", async () => {
  await populate(OWN, [], PAST_HOUR_MS);
  const before = await answers(token);
  const adminBefore = await answers(ADMIN);

  otherDashboard = await populate(OTHER, [OWN], PAST_HOUR_MS - HOUR_MS);
  await sendJson(server, 'POST', 'rules', {
    selector: `{service_name=~"${OWN}|${OTHER}"}`,
    intervals: { cpu: '20ms' },
  });
  await sendJson(server, 'POST', 'rules', { selector: `{host="h"}`, types: ['cpu'], note: `for ${OTHER}` });
  await sendJson(server, 'POST', 'dashboards', dashboardOf(`All about ${OTHER}`, 'cpu'));
  await newToken(server.url, `${OTHER}-team`, 'read', [OTHER]);
  // The admin asks first, so that the caches hold the other service.
  const adminAfter = await answers(ADMIN);
  expect(await answers(token)).toEqual(before);

  const unchanged = Object.keys(before).filter((route) => adminBefore[route].join() === adminAfter[route].join());
  // A dashboard's id is random, so the next test asks for that.
  expect(unchanged).toEqual(['/api/v1/dashboards/{id}']);
  const refused = Object.keys(before).filter((route) => !before[route].some((answer) => answer.startsWith('200')));
  expect(refused.sort()).toEqual([
    '/api/v1/channels',
    '/api/v1/dashboards/{id}',
    '/api/v1/rules/{id}',
    '/api/v1/tokens',
  ]);
  for (const route of [
    'services',
    'labels',
    'functions',
    'agents',
    'storage',
    'findings',
    'marks',
    'rules',
    'rules/log',
    'dashboards',
  ]) {
    expect(before[`/api/v1/${route}`][0], route).toMatch(new RegExp(`^200 .*${OWN}`));
  }
});

test("it can change nothing of another service's, and cannot tell that from what does not exist", async () => {
  const own = { selector: `{service_name="${OWN}"}`, types: ['cpu'] };
  const ownDashboard = dashboardOf('Mine', `cpu${own.selector}`);
  const wideSelectors = ['{}', `{service_name="${OTHER}"}`, `{service_name=~"${OWN}|.*"}`, '{service_name!="x"}'];
  const attempts = [
    ...wideSelectors.map((selector) => [403, 'POST', 'rules', { ...own, selector }]),
    [403, 'PUT', 'rules/1', { ...own, selector: '{}' }],
    ...[2, 3, 4, 99].flatMap((id) => [
      [404, 'PUT', `rules/${id}`, own],
      [404, 'DELETE', `rules/${id}`],
    ]),
    ...[OTHER, 'absent', '*'].flatMap((service) => [
      [403, 'PUT', 'sampling', { service, sampling: 'on' }],
      [403, 'PUT', `services/${service}/retention`, { windowDays: 1 }],
      [403, 'DELETE', `services/${service}`],
      [403, 'POST', `services/${service}/notes`, { text: 'mine' }],
      [403, 'DELETE', `services/${service}/notes/2`],
      [403, 'PUT', `services/${service}/findings/2/mute`, {}],
      [403, 'DELETE', `services/${service}/findings/2/mute`],
    ]),
    ...['GET', 'DELETE'].map((method) => [404, method, `dashboards/${otherDashboard}`]),
    [404, 'PUT', `dashboards/${otherDashboard}`, { revision: 1, dashboard: ownDashboard }],
    [403, 'PUT', 'dashboards/cpu', { revision: 1, dashboard: ownDashboard }],
    [403, 'DELETE', 'dashboards/cpu'],
    [404, 'DELETE', `services/${OWN}/notes/2`],
    [404, 'PUT', `services/${OWN}/findings/2/mute`, {}],
    [204, 'PUT', `services/${OWN}/findings/1/mute`, {}],
    [403, 'POST', `channels/${OWN}/test`],
    [403, 'POST', 'dashboards', dashboardOf('All', 'cpu')],
    [200, 'GET', 'dashboards/cpu'],
    [201, 'POST', 'dashboards', ownDashboard],
    [200, 'PUT', `services/${OWN}/retention`, { windowDays: 6 }],
    [200, 'PUT', 'rules/1', own],
  ];
  for (const [status, method, route, body] of attempts) {
    expect((await ask(method, `/api/v1/${route}`, body)).status, `${method} ${route}`).toBe(status);
  }
  expect((await server.get('rules/log')).entries[0]).toMatchObject({ action: 'changed', author: 'shop-team' });
});

test('it can write to no other service, by any protocol', async () => {
  const profile = pprof(['cpu/nanoseconds'], [['main;work', [1e7]]]);
  const asProto = { 'content-type': 'application/proto' };
  const send = (service: string, as = token) => {
    const otlp = otlpJson({ 'service.name': service });
    const overGrpc = toBinary(ExportRequestSchema, fromJson(ExportRequestSchema, otlp, { ignoreUnknownFields: true }));
    const overHttp = [
      ask('POST', `/api/v1/import?service=${service}%20`, 'a;b 1', as),
      ask('POST', `/ingest?name=${service}&format=folded`, 'a;b 1', as),
      ask('POST', `/ingest?name=${OWN}{service_name=${service}}&format=folded`, 'a;b 1', as),
      ask(
        'POST',
        '/push.v1.PusherService/Push',
        pushRequest([{ service_name: OWN }, profile], [{ service_name: service }, profile]),
        as,
        asProto,
      ),
      ask('POST', '/v1development/profiles', otlp, as),
      ask('POST', `/v1development/profiles?service=${service}`, otlpJson({}), as),
    ];
    return Promise.all([
      ...overHttp.map(async (reply) => (await reply).status),
      callRpc(server.grpcAddress, EXPORT_METHOD.path, bearer(as), overGrpc),
      RawStream.open(server.grpcAddress, { token: as }).then(
        async (stream) => (await stream.send(windowOf(service, { a: 1 }))).outcome,
      ),
    ]);
  };
  const serials = async () => (await listServices(sql)).map(({ name, lastSerial }) => [name, lastSerial]);
  // What it sends then would be a duplicate, and must not be called one.
  for (const taken of [await send(OWN), await send(OTHER, ADMIN)])
    expect(taken).toEqual([...Array(6).fill(200), 'OK', 'STORED']);
  const before = await serials();
  for (const service of [OTHER, 'absent'])
    expect(await send(service)).toEqual([...Array(6).fill(403), 'PERMISSION_DENIED', 'REJECTED']);
  expect(await serials()).toEqual(before);
});

test("the id of another service's run tells it nothing and spoils nothing, and its own windows count once", async () => {
  const [limited, unlimited] = await Promise.all(
    [token, ADMIN].map((as) => RawStream.open(server.grpcAddress, { token: as })),
  );
  const [theirs, own] = [newRunId(), newRunId()];
  const steps = [
    [unlimited, OTHER, theirs, 0, 'STORED'],
    [limited, OWN, theirs, 0, 'STORED'],
    [limited, OWN, theirs, 1, 'STORED'],
    [unlimited, OTHER, theirs, 1, 'STORED'],
    [limited, OWN, own, 0, 'STORED'],
    [limited, OWN, own, 0, 'DUPLICATE'],
    [unlimited, OWN, own, 0, 'DUPLICATE'],
    [unlimited, OWN, own, 1, 'STORED'],
    [limited, OWN, own, 1, 'DUPLICATE'],
  ] as const;
  const outcomes = [];
  for (const [stream, service, runId, sequence] of steps)
    outcomes.push((await stream.send(windowOf(service, { a: 1 }, { runId, sequence }))).outcome);
  expect(outcomes).toEqual(steps.map((step) => step[4]));
});

test("its daemon gets only the rules and stops that can reach its service, and replaces no other's report", async () => {
  const stream = await RawStream.open(server.grpcAddress, { token }, { capabilities: ['control'] });
  const { value: control } = await stream.next((reply) => reply.case === 'control');
  expect(control.stoppedServices).toEqual([OWN]);
  expect(control.rules.map(({ selector }) => selector)).toEqual([
    `{service_name=~"${OWN}"}`,
    '{host="h"}',
    `{service_name="${OWN}"}`,
  ]);

  const theirs = async () => (await server.get('agents', { service: OTHER })).jvms;
  const before = await theirs();
  await report(`${OTHER}-host`, [OWN, OTHER], token);
  expect(before).toHaveLength(2);
  expect(await theirs()).toEqual(before);
  expect((await server.get('agents', { service: OWN })).jvmCount).toBe(3);
});

test("it can neither cause, see nor lift another service's refusal to attach", async () => {
  const reportDeath = async (as: string) => {
    const stream = await RawStream.open(server.grpcAddress, { token: as });
    stream.write({ case: 'attachRequest', value: { service: OTHER, endsTurn: true, death: { pid: 7 } } });
    return (await stream.next((reply) => reply.case === 'attachAnswer')).value.refusal;
  };
  expect([await reportDeath(token), await reportDeath(ADMIN)]).toEqual([expect.stringContaining('limited'), '']);
  expect(JSON.parse((await ask('GET', '/api/v1/agents')).text).attachRefusals).toEqual([]);
  const lift = async (as: string) =>
    (await ask('DELETE', `/api/v1/services/${OTHER}/attach-refusal`, undefined, as)).status;
  expect([await lift(token), await lift(ADMIN), await lift(ADMIN)]).toEqual([403, 204, 404]);
});

// These come after the tests above, since the walk changes and deletes what it can.
describe('every route', () => {
  /** What each route and RPC must ask for, written apart from the code. A GET that is not here must need `read`. */
  const POLICY: [RegExp, string][] = [
    [/^GET \/(healthz|readyz|\*)$|^RPC \/grpc\.health\./, 'nothing'],
    [/ \/api\/v1\/(tokens|channels)|^GET \/undeclared$/, 'fleet admin'],
    [/^GET \/metrics$/, 'fleet read'],
    [/^POST (\/api\/v1\/import|(\/pyroscope)?\/ingest|\/push\.v1\..*|\/v1development\/profiles)$/, 'ingest'],
    [/^POST \/api\/v1\/services\/:name\/notes$/, 'ingest'],
    [/^RPC \/(fleetflame\.v1\.IngestService|opentelemetry\.|grpc\.reflection\.)/, 'ingest'],
    [/^GET |^POST \/(querier\.v1|settings\.v1|api\/v1\/flamegraph$)| \/api\/v1\/session$/, 'read'],
    [/^(POST|PUT|DELETE) \/api\/v1\/(rules|sampling|dashboards|services)/, 'admin'],
  ];
  const LET_IN = {
    ingest: ['ingest', 'limited-ingest', 'admin', 'limited-admin'],
    read: ['read', 'limited-read', 'admin', 'limited-admin'],
    admin: ['admin', 'limited-admin'],
    'fleet read': ['read', 'admin'],
    'fleet admin': ['admin'],
  };
  const INVALID = ['missing', 'unknown', 'revoked'];

  const tokens: Record<string, string | undefined> = { missing: undefined, unknown: 'fft_not-made-by-this-server' };

  beforeAll(async () => {
    const made = ['ingest', 'read', 'admin'].flatMap((scope) => [
      [scope, scope],
      [`limited-${scope}`, scope, ['1']],
    ]);
    await Promise.all(
      [...made, ['revoked', 'admin']].map(async ([name, scope, services]) => {
        tokens[name] = await newToken(server.url, name, scope, services);
      }),
    );
    expect(await outcome('GET /api/v1/tokens', bearer(tokens.revoked))).toBe('let in');
    await revoke(server.url, 'revoked');
  });

  const needOf = (route) => POLICY.find(([pattern]) => pattern.test(route.replace(/^HEAD/, 'GET')))?.[1];

  async function outcome(route: string, headers: object): Promise<string> {
    const [method, path] = route.split(' ');
    const result =
      method === 'RPC'
        ? await callRpc(server.grpcAddress, path, headers)
        : (await call(server.url + path.replace(/:\w+/g, '1').replace('*', 'explore'), { method, headers })).status;
    expect(result, route).not.toBeOneOf([500, 503, 'UNAVAILABLE', 'UNIMPLEMENTED', 'UNKNOWN']);
    return (
      { 401: 'who?', UNAUTHENTICATED: 'who?', 403: 'forbidden', PERMISSION_DENIED: 'forbidden' }[result] ?? 'let in'
    );
  }

  test('the walk finds hidden routes and RPCs too, and each has a policy', () => {
    expect(routes).toEqual(
      expect.arrayContaining([
        ...['GET /healthz', 'HEAD /api/v1/functions', 'POST /querier.v1.QuerierService/Series', 'GET /undeclared'],
        ...['POST /push.v1.PusherService/Push', 'RPC /fleetflame.v1.IngestService/Stream'],
      ]),
    );
    expect(routes.filter((route) => !needOf(route))).toEqual([]);
  });

  test('every route and RPC refuses a missing, unknown, revoked or wrongly scoped token, and takes a right one', async () => {
    const wanted = (route, name) => {
      if (needOf(route) === 'nothing' || LET_IN[needOf(route)].includes(name)) return 'let in';
      return INVALID.includes(name) ? 'who?' : 'forbidden';
    };
    const faults = [];
    // All at once would overflow the server's queue of new connections, and some would be reset.
    for (const [name, token] of Object.entries(tokens)) {
      const tries = routes.map(async (route) => {
        const got = await outcome(route, bearer(token));
        return got === wanted(route, name) ? [] : `${route} with ${name}: ${got}`;
      });
      faults.push(...(await Promise.all(tries)));
    }
    expect(faults.flat()).toEqual([]);
  });

  test.each(['POST /ingest', 'POST /querier.v1.QuerierService/Series', 'RPC /fleetflame.v1.IngestService/Stream'])(
    '%s takes Basic too',
    async (route) => {
      const basic = (pair) => outcome(route, { authorization: `basic ${Buffer.from(pair).toString('base64')}` });
      const pairs = [`anyone:${ADMIN}`, `${tokens.admin}:`, `anyone:${tokens.revoked}`, ':'];
      expect(await Promise.all(pairs.map(basic))).toEqual(['let in', 'let in', 'who?', 'who?']);
    },
  );

  test('no other spelling of a path gets round the check', async () => {
    for (const path of [
      '/%61pi/v1/types',
      '//api/v1/types',
      '/api/v1/types/',
      '/api%2Fv1/types',
      '/assets/../api/v1/types',
      '/assets/..%2Fcli%2Fserve.js',
    ]) {
      const { status, headers } = await call(server.url, { path });
      expect(status >= 400 || headers['content-type'].startsWith('text/html'), path).toBe(true);
    }
  });

  test("refusals come in each protocol's form, and OpenAPI lists them", async () => {
    const refused = await call(`${server.url}/querier.v1.QuerierService/Series`, { method: 'POST', body: {} });
    expect(JSON.parse(refused.text).code).toBe('unauthenticated');
    expect(refused.headers['www-authenticate']).toMatch(/^Bearer/);

    const { paths, components } = JSON.parse(
      (await call(`${server.url}/openapi.json`, { headers: bearer(ADMIN) })).text,
    );
    expect(Object.keys(components.securitySchemes)).toEqual(['bearer', 'basic']);
    for (const [path, operations] of Object.entries(paths)) {
      for (const [method, { responses, security = [] }] of Object.entries(operations)) {
        const isGuarded = needOf(`${method.toUpperCase()} ${path}`) !== 'nothing';
        expect([security.length > 0, 401 in responses, 403 in responses], path).toEqual([
          isGuarded,
          isGuarded,
          isGuarded,
        ]);
      }
    }
  });
});

test('with no tokens, any address but loopback is refused; with --insecure, anyone may push to query and delete', async () => {
  const settings = { ...QUIET, databaseUrl: await postgres.createDatabase() };
  // No host has this address, so even a server that failed to refuse would listen nowhere.
  await expect(startServe({ ...settings, host: '192.0.2.1' }, 'worker')).rejects.toThrow(
    /With no tokens.*--admin-token.*--insecure/,
  );

  const { url, link, stop } = await startServe({ ...settings, insecure: true }, 'query');
  onTestFinished(stop);
  expect(link).toBe(url);
  expect((await call(`${url}/ingest?name=pushed&format=folded`, { method: 'POST', body: 'a 1' })).status).toBe(200);
  expect((await call(`${url}/api/v1/services/pushed`, { method: 'DELETE' })).status).toBe(204);
});
