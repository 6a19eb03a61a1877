import { subscribe } from 'node:diagnostics_channel';
import { createRequire } from 'node:module';
import { Server as GrpcServer } from '@grpc/grpc-js';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { packagePath } from '../../runtime/package.ts';
import { Postgres } from '../support/postgres.ts';
import { ADMIN, bearer, call, callRpc, newToken, revoke } from './requests.ts';

/** What each route and RPC must ask for, written apart from the code. A GET that is not here must need `read`. */
const POLICY: [RegExp, string][] = [
  [/^GET \/(healthz|readyz|\*)$|^RPC \/grpc\.health\./, 'nothing'],
  [/ \/api\/v1\/tokens|^GET \/undeclared$/, 'fleet admin'],
  [/^GET \/metrics$/, 'fleet read'],
  [/^POST (\/api\/v1\/import|(\/pyroscope)?\/ingest|\/push\.v1\..*|\/v1development\/profiles)$/, 'ingest'],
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

const routes: string[] = [];
const tokens: Record<string, string | undefined> = { missing: undefined, unknown: 'fft_not-made-by-this-server' };
let server: { url: string; grpcAddress: string; stop(): Promise<void> };

beforeAll(async () => {
  subscribe('fastify.initialization', ({ fastify }) => {
    fastify.addHook('onRoute', ({ method, url }) => routes.push(...[method].flat().map((each) => `${each} ${url}`)));
    fastify.register(async (scope) => void scope.get('/undeclared', () => 'secret'));
  });
  const register = vi.spyOn(GrpcServer.prototype, 'register');
  // In this process, so that its routes can be seen; and from dist, where its threads are.
  const { startServe } = createRequire(import.meta.url)(packagePath('dist', 'cli', 'serve.js'));
  const databaseUrl = await (await Postgres.start()).createDatabase();
  server = await startServe({ databaseUrl, httpPort: 0, grpcPort: 0, logLevel: 'silent', adminToken: `${ADMIN}\n` });
  routes.push(...register.mock.calls.map(([path]) => `RPC ${path}`));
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
afterAll(() => server.stop());

const needOf = (route) => POLICY.find(([pattern]) => pattern.test(route.replace(/^HEAD/, 'GET')))?.[1];

async function outcome(route: string, headers: object): Promise<string> {
  const [method, path] = route.split(' ');
  const result =
    method === 'RPC'
      ? await callRpc(server.grpcAddress, path, headers)
      : (await call(server.url + path.replace(/:\w+/g, '1').replace('*', 'explore'), { method, headers })).status;
  expect(result, route).not.toBeOneOf([500, 503, 'UNAVAILABLE', 'UNIMPLEMENTED', 'UNKNOWN']);
  return { 401: 'who?', UNAUTHENTICATED: 'who?', 403: 'forbidden', PERMISSION_DENIED: 'forbidden' }[result] ?? 'let in';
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
  const pairs = routes.flatMap((route) => Object.keys(tokens).map((name) => [route, name]));
  const wanted = (route, name) => {
    if (needOf(route) === 'nothing' || LET_IN[needOf(route)].includes(name)) return 'let in';
    return INVALID.includes(name) ? 'who?' : 'forbidden';
  };
  const faults = await Promise.all(
    pairs.map(async ([route, name]) => {
      const got = await outcome(route, bearer(tokens[name]));
      return got === wanted(route, name) ? [] : `${route} with ${name}: ${got}`;
    }),
  );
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

  const { paths, components } = JSON.parse((await call(`${server.url}/openapi.json`, { headers: bearer(ADMIN) })).text);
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
