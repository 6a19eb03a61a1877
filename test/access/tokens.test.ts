import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { StreamCredentials } from '../../agent/host/stream/credentials.ts';
import { getJson, sendJson } from '../../cli/api-client.ts';
import { keyPath } from '../../runtime/access/local-key.ts';
import { connect, type Sql } from '../../store/database.ts';
import { createToken, revokeToken } from '../../store/tokens.ts';
import { RawStream } from '../fleet/raw-stream.ts';
import { MadeUpRun, PERIOD } from '../host/made-up-run.ts';
import { testDaemon } from '../host/support.ts';
import { launchBrowser, visit } from '../support/browser.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';
import { type Server, startOnPostgres } from '../support/server.ts';
import { bearer, call } from './requests.ts';

// The tests follow one server from open to closed.
let server: Server;
let sql: Sql;
let browser: Browser;
let admin: string;

beforeAll(async () => {
  const args = ['--public-url', 'https://profiles.example', '--log-level', 'debug'];
  [server, browser] = await Promise.all([startOnPostgres({ args }), launchBrowser()]);
  sql = connect({ url: server.options.databaseUrl }, 1);
});
afterAll(() => Promise.all([sql.end(), browser.close()]));

const statusOf = async (headers: object, method = 'GET', path = '/api/v1/types') =>
  (await call(server.url + path, { method, headers, body: method === 'POST' ? 'a;b 1' : undefined })).status;
const stored = async (name: string, scope: string, services: string[] | null = null) =>
  (await createToken(sql, { name, scope, services })).token;

/** Another program's server on this host. Gives its port. */
async function neighbour(listener: RequestListener): Promise<number> {
  const other = createServer(listener).listen(0, '127.0.0.1');
  onTestFinished(() => void other.close().closeAllConnections());
  await once(other, 'listening');
  return other.address().port;
}

test.each([
  [200, {}],
  [200, { authorization: 'Basic Z3JhZmFuYTo=' }],
  [200, { host: 'localhost:1', origin: 'http://localhost:1' }],
  [200, { host: '[::1]:1', 'sec-fetch-site': 'same-origin' }],
  [200, { host: 'profiles.example' }],
  [200, { origin: 'https://profiles.example' }],
  [403, { host: 'rebound.example', 'sec-fetch-site': 'same-origin' }],
  [403, { host: 'localhost.rebound.example' }],
  [403, { host: '127.0.0.1.rebound.example' }],
  [403, { 'sec-fetch-site': 'cross-site' }],
  [403, { 'sec-fetch-site': 'same-site' }],
  [403, { origin: 'http://127.0.0.1:1' }],
  [403, { origin: 'null' }],
])('an open server answers %i to the headers %o', async (status, headers) => {
  expect(await statusOf(headers)).toBe(status);
  expect(await statusOf(headers, 'POST', '/api/v1/import?service=open')).toBe(status);
});

test("a link from another site may be followed, but that site's form may not be sent", async () => {
  const headers = { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document' };
  expect([await statusOf(headers), await statusOf(headers, 'POST', '/ingest?name=a')]).toEqual([200, 403]);
});

test('without the local key, an open server refuses every change but profiles and saved dashboards', async () => {
  const { paths } = JSON.parse((await call(`${server.url}/openapi.json`)).text);
  const refusedWith = async (headers: object) => {
    const refused = [];
    for (const [path, operations] of Object.entries(paths)) {
      for (const method of Object.keys(operations).map((name) => name.toUpperCase())) {
        const { text } = await call(server.url + path.replace(/\{\w+\}/, '1'), { method, headers });
        if (/^\{"title":"Forbidden".*needs the local key/.test(text)) refused.push(`${method} ${path.slice(8)}`);
      }
    }
    return refused;
  };
  const refused = await refusedWith(bearer('ffk_of-another-server'));
  expect(refused).toEqual(
    expect.arrayContaining([
      ...['POST rules', 'PUT rules/{id}', 'DELETE rules/{id}', 'PUT sampling', 'PUT services/{name}/retention'],
      ...['DELETE services/{name}', 'DELETE dashboards/{id}', 'POST tokens', 'GET channels'],
    ]),
  );
  expect(refused.filter((route) => /^GET (?!tokens|channels)|^(POST|PUT) (import|dashboards)/.test(route))).toEqual([]);
  expect(await refusedWith(bearer(server.key))).toEqual([]);
  expect(await statusOf({}, 'DELETE', '/api/v1/services/open')).toBe(403);
  expect((await server.get('storage')).services).toMatchObject([{ name: 'open' }]);
});

test("the key is in a file for its user alone, where that user's commands find it, and not in the log", async () => {
  const { httpPort: port } = server.options;
  expect(statSync(keyPath({ address: '127.0.0.1', port })).mode & 0o777).toBe(0o600);
  expect(server.process.stderr).not.toContain(server.key);
  const args = ['rules', 'add', '{host="none"}', '--types', 'cpu', '--url', `http://localhost:${port}`];
  const [own, anothers] = await Promise.all([
    fleetflame(args, { env: { FLEETFLAME_TOKEN: 'a token of some other server' } }),
    fleetflame(args, { env: { XDG_STATE_HOME: temporaryFolder() } }),
  ]);
  expect([own.code, anothers.code, anothers.stderr]).toEqual([0, 1, expect.stringContaining('needs the local key')]);
});

test('a key is not sent to what took over the port of its server, even if that passes the challenge on', async () => {
  const received = [];
  const port = await neighbour(async ({ url, headers }, response) => {
    received.push([url, headers]);
    const genuine = await call(`${server.url}/healthz`, {
      headers: { 'fleetflame-challenge': headers['fleetflame-challenge'] ?? '' },
    });
    response.writeHead(200, genuine.headers).end(genuine.text);
  });
  writeFileSync(keyPath({ address: '127.0.0.1', port }), server.key);
  await sendJson({ url: `http://127.0.0.1:${port}` }, 'POST', 'rules', {});
  expect(received.map(([url]) => url)).toEqual(['/healthz', '/api/v1/rules']);
  expect(JSON.stringify(received)).not.toContain(server.key);
});

test('the printed link lets a page change things, and leaves no key in its address', async () => {
  const [, link] = await server.process.waitForOutput(/dashboard is at (\S+)/);
  const { page, faults } = await visit(browser, `${server.url}/control`);
  onTestFinished(() => page.close());
  const remove = async () => {
    await page.getByRole('button', { name: 'Remove rule' }).click();
    await page.getByRole('button', { name: 'Remove', exact: true }).click();
  };
  await remove();
  await page.getByText('open the link that the server printed').waitFor();
  await page.goto(link);
  await page.getByRole('link', { name: 'Admin' }).waitFor();
  expect(page.url()).toBe(`${server.url}/`);
  await page.goto(`${server.url}/control`);
  await remove();
  await page.getByText('No rules', { exact: true }).waitFor();
  expect(faults).toEqual([]);
});

test('the first token must be an admin, and closes the server, open streams too', async () => {
  const stream = await RawStream.open(server.grpcAddress);
  const draft = (body) => call(`${server.url}/api/v1/tokens`, { method: 'POST', body, headers: bearer(server.key) });
  expect((await draft({ name: 'a', scope: 'read' })).text).toContain('give it the scope admin');
  expect((await draft({ name: 'a', scope: 'admin', service: 'shop' })).text).toContain('no field');

  admin = (
    await fleetflame(['token', 'create', '--name', 'root', '--scope', 'admin', '--url', server.url])
  ).stdout.trim();
  expect([await statusOf({}), await statusOf({ ...bearer(admin), host: 'any.example' })]).toEqual([401, 200]);
  expect(await statusOf(bearer(server.key))).toBe(401);
  expect((await stream.ended).details).toContain('now needs a token');
  expect(JSON.stringify(await sql`select *, encode(sha256, 'escape') from tokens`)).not.toContain(admin.slice(4));
});

test('a token made on the database works at once, and is listed', async () => {
  const args = ['token', 'create', '--name', 'team', '--scope', 'read', '--service', 'b,c', '--service', 'a'];
  const { stdout } = await fleetflame(args, { env: { DATABASE_URL: server.options.databaseUrl } });
  expect(await getJson({ url: server.url, token: stdout }, 'session')).toMatchObject({
    name: 'team',
    services: ['a', 'b,c'],
  });
  // Any application may have set DATABASE_URL.
  const env = { FLEETFLAME_URL: server.url, FLEETFLAME_TOKEN: `${admin}\n`, DATABASE_URL: 'sqlite:other.db' };
  expect((await fleetflame(['token', 'list'], { env })).stdout).toMatch(
    /root +admin .* all services\nteam +read .* a, b,c\n$/,
  );
  await expect(stored('team', 'read')).rejects.toThrow('already a token');
});

test("a revocation ends a daemon's stream, and its windows wait for a token that covers them", async () => {
  const spool = temporaryFolder();
  const run = new MadeUpRun(spool);
  const start = async (name: string, services?: string[]) =>
    testDaemon(server.grpcAddress, spool, {
      credentials: new StreamCredentials({ token: await stored(name, 'ingest', services) }),
    });
  const total = async () =>
    (await getJson({ url: server.url, token: admin }, 'functions', { query: 'cpu{service_name="shop"}' })).total;
  run.addWindow([{ frames: ['a'], count: 1 }]);
  const { daemon, messages } = await start('first');
  await expect.poll(total).toBe(PERIOD);

  await revokeToken(sql, 'first');
  await expect.poll(() => messages.join()).toMatch(/Cannot deliver to .*was revoked.*[^.]\. Windows are kept/);
  expect(await getJson({ url: server.url, token: admin }, 'agents')).toMatchObject({
    hosts: [{ state: 'silent', reason: expect.stringContaining('token was revoked') }],
  });
  await expect
    .poll(async () => (await call(`${server.url}/metrics`, { headers: bearer(admin) })).text)
    .toMatch(/^fleetflame_ingest_streams\S* 0$/m);
  run.addWindow([{ frames: ['a'], count: 2 }]);
  await daemon.flush(0);
  expect([daemon.status().spoolWindows, await total()]).toEqual([1, PERIOD]);
  await daemon.stop();

  const otherRun = new MadeUpRun(spool, { service: 'cart' });
  otherRun.addWindow([{ frames: ['a'], count: 1 }]);
  const limited = await start('for-cart', ['cart']);
  // It would never return if it waited for the window that it cannot deliver.
  await limited.daemon.flush(Number.POSITIVE_INFINITY);
  expect(limited.daemon.status()).toMatchObject({
    spoolWindows: 1,
    setAsideWindows: 0n,
    lastProblem: expect.stringMatching(/other services than "shop".* kept/),
  });
  await limited.daemon.stop();
  await start('second');
  await expect.poll(total).toBe(3 * PERIOD);
  await expect
    .poll(() => getJson({ url: server.url, token: admin }, 'agents'))
    .toMatchObject({ hostCount: 1, jvmCount: 2 });
});

test('"run" uses its token, and does not hand it on', async () => {
  const env = { FLEETFLAME_TOKEN: admin, FLEETFLAME_ADMIN_TOKEN: admin, KEPT: 'yes' };
  const { stdout, stderr } = await fleetflame(
    ['run', '--server', server.grpcAddress, '--log-level', 'info', '--', 'env'],
    { env },
  );
  expect(stdout).toContain('KEPT=yes');
  expect(stdout + stderr).not.toContain(admin);
  expect(stderr).not.toContain('needs a token');
});

test('the page signs in and out, gives another port nothing of use, and notices a revocation', async () => {
  const token = await stored('viewer', 'read');
  const { page, faults } = await visit(browser, `${server.url}/explore?q=cpu&from=now-7d`);
  const signIn = async (text: string) => {
    await page.getByLabel('Token').fill(text);
    await page.getByRole('button', { name: 'Sign in' }).click();
  };
  const signOut = page.getByRole('button', { name: 'Sign out viewer (read, all services)' });
  await signIn('not a token of this server');
  await page.getByRole('alert').getByText('not known').waitFor();
  await signIn(` ${token} `);
  await signOut.waitFor();
  expect(page.url()).toContain('/explore');
  expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBe(0);
  for (const [path, card] of [
    ['control', 'No rules'],
    ['dashboards', 'Panels'],
  ]) {
    await page.goto(`${server.url}/${path}`);
    await page.getByText(card, { exact: true }).waitFor();
    expect(await page.getByText(/^ ?(New rule|Stop sampling…|New dashboard|Import)$/).count()).toBe(0);
  }
  expect(await page.getByLabel('Import a profile').count()).toBe(0);
  const [cookie] = await page.context().cookies();
  expect(cookie).toMatchObject({ httpOnly: true, sameSite: 'Strict' });
  const port = await neighbour(({ headers }, response) => response.end(headers.cookie));
  const other = await page.context().newPage();
  const received = await (await other.goto(`http://127.0.0.1:${port}/`)).text();
  expect([received, await other.evaluate(() => localStorage.length)]).toEqual([`${cookie.name}=${cookie.value}`, 0]);
  expect(Buffer.from(cookie.value, 'base64url').toString()).not.toContain(token);
  const key = { 'fleetflame-key': await page.evaluate(() => localStorage.getItem('fleetflame.key')) };
  const session = { cookie: `a=b; ${received}`, ...key };
  const attempts = [
    [401, { cookie: received }],
    [401, bearer(cookie.value)],
    [401, key],
    [401, { ...session, 'fleetflame-key': 'A'.repeat(43) }],
    [403, { ...session, 'sec-fetch-site': 'same-site' }],
    [200, session],
  ];
  for (const [status, headers] of attempts) expect(await statusOf(headers), JSON.stringify(headers)).toBe(status);
  await other.close();

  await page.goto(`${server.url}/explore?q=cpu&from=now-7d`);
  await page.getByRole('button', { name: 'Export' }).click();
  const [saved] = await Promise.all([page.waitForEvent('download'), page.getByText('Collapsed stacks').click()]);
  expect([saved.suggestedFilename(), readFileSync(await saved.path(), 'utf8')]).toEqual([
    'cpu.collapsed',
    expect.stringContaining('[thread: main];a '),
  ]);

  await page.route('**/api/v1/session', (route) => route.abort(), { times: 1 });
  await signOut.click();
  await page.getByLabel('Token').waitFor();
  await page.reload();
  await page.getByLabel('Token').waitFor();
  expect(await page.getByRole('status').count()).toBe(0);
  await signIn(token);
  await signOut.waitFor();

  await page.route('**/api/v1/session', (route) => route.abort());
  await page.goto(`${server.url}/control`);
  await page.getByText('No rules', { exact: true }).waitFor();
  expect(await page.getByRole('button', { name: 'New rule' }).count()).toBe(0);
  await page.unrouteAll();
  await signOut.waitFor();
  await call(`${server.url}/api/v1/tokens/viewer`, { method: 'DELETE', headers: bearer(admin) });
  await page.getByText('your token was revoked').waitFor();

  await signIn(await stored('shop-team', 'admin', ['shop']));
  await page.getByText('is on for your services').waitFor();
  await page.getByRole('button', { name: 'Stop sampling…' }).click();
  expect(await page.getByLabel('Service', { exact: true }).inputValue()).toBe('shop');
  expect(await page.getByText('The whole fleet').count()).toBe(0);
  expect(faults).toEqual([]);
});

test('revoking the last token does not open the server, no token was logged, and a stop takes the key away', async () => {
  for (const name of ['team', 'shop-team', 'for-cart', 'second']) await revokeToken(sql, name);
  const revoked = await fleetflame(['token', 'revoke', 'root', '--url', server.url, '--token', admin]);
  expect(revoked.stdout).toBe('Revoked the token root.\n');
  expect([await statusOf({}), await statusOf(bearer(admin))]).toEqual([401, 401]);
  expect(server.process.stderr).not.toContain('fft_');
  await server.stop();
  expect(() => server.key).toThrow('ENOENT');
});
