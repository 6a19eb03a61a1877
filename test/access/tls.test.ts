import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { StreamCredentials } from '../../agent/host/stream/credentials.ts';
import { getJson } from '../../cli/api-client.ts';
import { RawStream } from '../fleet/raw-stream.ts';
import { testDaemon } from '../host/support.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';
import { type Server, startOnPostgres } from '../support/server.ts';
import { certificate } from './certificates.ts';
import { ADMIN, bearer, call } from './requests.ts';

const [authority, stranger] = [certificate(), certificate()];
const [served, client] = [certificate(authority), certificate(authority)];
const tlsCa = authority.tlsCert;
const trusted = { token: ADMIN, tlsCa, ...client };
let server: Server;

beforeAll(async () => {
  const args = ['--tls-cert', served.tlsCert, '--tls-key', served.tlsKey, '--tls-client-ca', tlsCa];
  server = await startOnPostgres({ token: ADMIN, args });
});

/** Whether the API and the stream each let a client in. */
function getsIn(access: object, host = '127.0.0.1'): Promise<boolean[]> {
  const stream = new RawStream(`${host}:${server.options.grpcPort}`, access);
  stream.write({ case: 'hello', value: { protocolVersion: 1 } });
  return Promise.all([
    getJson({ url: `https://${host}:${server.options.httpPort}`, ...access }, 'types').then(Boolean, () => false),
    new Promise<boolean>((resolve) =>
      stream.connection.call.on('data', () => resolve(true)).on('status', () => resolve(false)),
    ),
  ]);
}

test.each([
  ['a certificate and a token', true, trusted],
  ['no token', false, { ...trusted, token: undefined }],
  ['no certificate', false, { token: ADMIN, tlsCa }],
  ["a stranger's certificate", false, { ...trusted, ...certificate(stranger) }],
  ['trust in another authority', false, { ...trusted, tlsCa: stranger.tlsCert }],
  ["trust in the system's authorities", false, { ...trusted, tlsCa: undefined }],
  ['a name that the certificate lacks', false, trusted, 'localhost'],
])('with %s, a client gets in: %s', async (_what, isLetIn, access, host = undefined) => {
  expect(await getsIn(access, host)).toEqual([isLetIn, isLetIn]);
});

test.each([
  [{ token: ADMIN }, 'add --tls'],
  [{ ...trusted, tlsCa: stranger.tlsCert }, 'Check --tls-ca'],
])('a daemon that cannot connect says which flag to mend (%#)', async (access, advice) => {
  const { messages } = await testDaemon(server.grpcAddress, temporaryFolder(), {
    credentials: new StreamCredentials(access),
  });
  await expect.poll(() => messages.join()).toContain(advice);
});

test('probes need no certificate, and resuming their session gains none', async () => {
  const options = { agent: new Agent({ ca: readFileSync(tlsCa), keepAlive: false }), headers: bearer(ADMIN) };
  const statuses = [];
  for (const path of ['/healthz', '/readyz', '/api/v1/types', '/metrics', '/'])
    statuses.push((await call(server.url + path, options)).status);
  expect(statuses).toEqual([200, 200, 403, 403, 403]);
});

test("commands take the TLS files, and the system's authorities", async () => {
  const file = join(temporaryFolder(), 'stacks.txt');
  writeFileSync(file, 'main;work 3\n');
  const access = ['--url', server.url, '--token', ADMIN, '--tls-cert', client.tlsCert, '--tls-key', client.tlsKey];
  expect((await fleetflame(['import', file, '--service', 'shop', ...access, '--tls-ca', tlsCa])).stdout).toContain(
    'stored 30',
  );
  const [exported, untrusting] = await Promise.all([
    fleetflame(['export', 'cpu', ...access], { env: { SSL_CERT_FILE: tlsCa } }),
    fleetflame(['top', 'cpu', ...access]),
  ]);
  expect(exported.stdout).toBe('main;work 30000000\n');
  expect(untrusting.stderr).toContain('with --tls-ca');
});

test('a renewed certificate is served with no restart, and half of one is not', async () => {
  const renewed = certificate(stranger);
  copyFileSync(renewed.tlsCert, served.tlsCert);
  await server.process.waitForOutput(/is not the key of.*earlier ones stay in use/);
  expect(await getsIn(trusted)).toEqual([true, true]);
  copyFileSync(renewed.tlsKey, served.tlsKey);
  await server.process.waitForOutput(/renewed TLS files/);
  expect(await getsIn({ ...trusted, tlsCa: stranger.tlsCert })).toEqual([true, true]);
  expect(await getsIn({ token: ADMIN, tlsCa: stranger.tlsCert })).toEqual([false, false]);
});
