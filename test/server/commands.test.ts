import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { callApi, sendJson } from '../../cli/api-client.ts';
import { LOSS_CAUSES } from '../../profile/loss-causes.ts';
import { packagePath } from '../../runtime/package.ts';
import { connect } from '../../store/database.ts';
import { fleetflame, freePort, Process, temporaryFolder } from '../support/process.ts';
import { type Server, startOnPostgres } from '../support/server.ts';

const folder = temporaryFolder();
let server: Server;
const client = (...args) =>
  fleetflame(args, { cwd: folder, env: { FLEETFLAME_URL: server.url, FLEETFLAME_JSON: 'false' } });

beforeAll(async () => {
  server = await startOnPostgres();
});
afterAll(() => server.stop());

test('import, top and export carry a profile there and back, past a file that is bad', async () => {
  writeFileSync(join(folder, 'good.txt'), 'main;\u001b[2Jwork 300\nmain 100\n');
  writeFileSync(join(folder, 'bad.txt'), 'main\n');
  const imported = await client(
    'import',
    'bad.txt',
    'missing.txt',
    'good.txt',
    '--service',
    'cart',
    '--label',
    'env=prod, zone=a',
  );
  expect(imported.code).toBe(1);
  expect(imported.stderr).toMatch(/bad.txt: .*line 1.*\n.*missing.txt: There is no such file/);
  expect(imported.stdout).toContain('good.txt: stored 4.00 s of cpu in cart');

  const top = await client('top', 'cpu{zone="a"}');
  expect(top.stdout).toMatch(
    /3\.00 s +75\.0% +3\.00 s +75\.0% +\ufffd\[2Jwork\n +1\.00 s +25\.0% +4\.00 s +100\.0% +main\n/,
  );
  expect((await client('export', 'cpu', '--output', 'out.txt')).code).toBe(0);
  expect(readFileSync(join(folder, 'out.txt'), 'utf8')).toBe('main 1000000000\nmain;\u001b[2Jwork 3000000000\n');
  // "script" gives the command a terminal.
  const command = `"${packagePath('bin', 'fleetflame')}" export cpu --url ${server.url}`;
  const onTerminal = new Process('script', ['-qec', command, '/dev/null']);
  await onTerminal.exited;
  expect(onTerminal.stdout).toContain('main;\ufffd[2Jwork 3000000000');
});

test('top, diff and export narrow and group alike', async () => {
  const stacks = [
    '[thread: web];com.shop.Cart.add;java.util.HashMap.put 3',
    '[thread: web];com.shop.Cart.add;com.shop.log.Log.info 2',
    '[thread: web];com.shop.Tax.rate 4',
    '[thread: jobs];com.shop.Cart.add 8',
  ];
  await server.import(stacks.join('\n'), { service: 'narrowed', type: 'lock' });
  const narrowed = ['lock', '--pool', 'web', '--hide', 'Log', '--focus', 'com.shop.Cart.add', '--own'];
  const [top, diff, exported] = await Promise.all([
    client('top', ...narrowed, '--by', 'package'),
    client('diff', ...narrowed, '--by', 'pool', '--base', 'lock{env=""}', '--json'),
    client('export', ...narrowed),
  ]);
  expect(top.stdout).toMatch(/TOTAL +PACKAGE\n +5 ns 100.0% +5 ns 100.0% +com.shop\n$/);
  expect(JSON.parse(diff.stdout)).toMatchObject({ query: { total: 5 }, functions: [{ name: 'web' }] });
  expect(exported.stdout).toBe('com.shop.Cart.add 5\n');
  const csv = await (await server.fetch('export?query=lock&format=csv&by=pool')).text();
  expect(csv).toMatch(/^pool,.*\r\nweb,thread,9,.*\r\njobs,thread,8,/);
});

test("a parameter that is not a route's own narrows nothing", async () => {
  await server.import('main;work 3\nmain;rest 1', { service: 'whole', type: 'wait' });
  for (const route of ['functions', 'services', 'code'])
    expect((await server.get(route, { query: 'wait', function: 'work' })).total, route).toBe(4);
  expect((await server.fetch('source?hide=a&hide=b')).status).toBe(200);
});

test('an export arrives though its warnings are more than a header holds, and says how many are left out', async () => {
  for (const team of ['a', 'b', 'c'])
    await server.import('main 1', { service: `lossy-${team.repeat(100)}`, type: 'block_delay', at: 'now-5m' });
  const sql = connect({ url: server.options.databaseUrl }, 1);
  await sql`
    insert into losses (service_id, series_id, group_id, cause, run_id, sequence, from_ms, to_ms, samples)
    select service_id, series.id, group_id, cause, int8send(series.id), place, series.first_ms, series.first_ms + 1000, 5
    from series join services on services.id = service_id,
      unnest(${Object.keys(LOSS_CAUSES)}::text[]) with ordinality causes(cause, place)
    where name like 'lossy-%'`;
  await sql.end();
  const { warnings } = await server.get('functions', { query: 'block_delay' });
  const response = await server.fetch('export?query=block_delay');
  const header = response.headers.get('fleetflame-warnings');
  const shown = JSON.parse(decodeURIComponent(header));
  expect(header.length).toBeLessThan(3500);
  expect(shown).toEqual([
    ...warnings.slice(0, shown.length - 1),
    expect.stringContaining(`${warnings.length - shown.length + 1} more`),
  ]);
  expect(await response.text()).toBe('main 3\n');
});

test('an HTML export holds a graph and a table of the same samples, and no name can leave its data', async () => {
  const name = "</script><!--$&$'";
  await server.import(`main;${name} 3\nmain 1`, { service: 'page', type: 'alloc' });
  const pageOf = async (query) => {
    const response = await server.fetch(`export?format=html&query=${query}`);
    const [, json] = /id="profile">(.*?)<\/script>/s.exec(await response.text());
    expect(json).not.toContain('<');
    return { total: response.headers.get('fleetflame-total'), ...JSON.parse(json) };
  };
  expect(await pageOf('alloc')).toMatchObject({
    total: '4',
    graph: { total: 4, names: ['total', 'main', name] },
    table: {
      total: 4,
      functions: [
        { name, self: 3 },
        { name: 'main', self: 1, total: 4 },
      ],
    },
  });
  expect(await pageOf('calls')).toMatchObject({
    total: '0',
    graph: { warnings: expect.arrayContaining([expect.stringContaining('No samples match')]) },
  });
});

test('a repository and a revision label give links to source', async () => {
  const labelled = (label, at) =>
    server.import('com.shop.Main.run;java.util.Arrays.sort 1', { service: 'linked', type: 'wall', label, at });
  await labelled('revision=old', 'now-20m');
  await labelled('revision=new,repository=git@github.com:acme/shop.git,service_root_path=app', 'now-10m');
  const query = 'wall{service_name="linked"}';
  expect(await client('top', query, '--links')).toMatchObject({
    stdout: expect.stringContaining(
      'Arrays.sort\n           0   0.0%    20.00 ms 100.0%  com.shop.Main.run  https://github.com/acme/shop/blob/new/app/src/main/java/com/shop/Main.java\n',
    ),
    stderr: expect.stringContaining('2 revisions. Links go to the latest, new.'),
  });

  const set = await client(
    'repository',
    'linked',
    'https://ci:secret@gitlab.com/acme/shop.git',
    '--root',
    'com.shop=src',
  );
  expect(set.stdout).toBe('https://gitlab.com/acme/shop\n  com.shop is in src\n');
  const stored = { url: 'https://gitlab.com/acme/shop', roots: [{ package: 'com.shop', folder: 'src' }] };
  expect(await server.get('source', { query, to: 'now-15m' })).toMatchObject({
    source: { ...stored, revision: 'old' },
    warnings: [],
  });
  const route = 'services/linked/repository';
  await expect(sendJson(server, 'PUT', route, { url: 'javascript:{path}' })).rejects.toThrow('http or https');
  await callApi(server, route, {}, { method: 'DELETE' });
  expect((await server.get('source', { query })).source.url).toBe('https://github.com/acme/shop');
  expect((await server.get('source', { query, to: 'now-15m' })).warnings).toEqual([
    expect.stringContaining('is not known'),
  ]);
});

test('a client says what went wrong, and exits with 1', async () => {
  expect(await client('top', 'cpu{')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('expected a label name'),
  });
  expect((await client('export', 'cpu{service="cart"}')).stderr).toMatch(
    /No series has the label "service".*\n.*No samples match/,
  );
  const away = await client('top', 'cpu', '--url', `http://127.0.0.1:${await freePort()}`);
  expect(away).toMatchObject({ code: 1, stderr: expect.stringContaining('Start "fleetflame serve"') });
});

test('a body that unzips past the limit is refused', async () => {
  const bomb = Buffer.concat(Array(260).fill(gzipSync(Buffer.alloc(1 << 20, 'a'))));
  await expect(server.import(bomb, { service: 'bomb' })).rejects.toThrow('unzips to more than 256 MB');
});

test('every API route is in the OpenAPI document with a summary, and every command has help', async () => {
  const { paths } = await (await fetch(`${server.url}/openapi.json`)).json();
  expect(Object.keys(paths)).toEqual(
    expect.arrayContaining(['/api/v1/import', '/api/v1/functions', '/api/v1/export', '/readyz']),
  );
  for (const operation of Object.values(paths).flatMap(Object.values)) expect(operation.summary).toBeTruthy();
  const { stdout } = await client('--help');
  for (const name of 'serve ingest query worker migrate agent run agent-path ps attach import top export demo'.split(
    ' ',
  )) {
    expect(stdout).toMatch(new RegExp(`^  ${name} .*\\w+ \\w+`, 'm'));
  }
});
