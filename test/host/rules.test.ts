import {
  chownSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { parseAttachRule } from '../../agent/host/attach/attach-rules.ts';
import { ageMs, readStat } from '../../agent/host/discovery/proc.ts';
import { connect } from '../../store/database.ts';
import { startPgBouncer } from '../support/pgbouncer.ts';
import { Postgres } from '../support/postgres.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';
import { type Server, startServer } from '../support/server.ts';
import { addRule, sendJson, standings, switchSampling, totalOf } from './control-client.ts';
import { MadeUpAgent } from './made-up-agent.ts';
import { distinctStacks, MadeUpRun } from './made-up-run.ts';
import { brokenServer, fragileOptions, hasAgent, testDaemon, uniqueService, waitingJvm } from './support.ts';

const NOBODY = 65534;

// Rules are changed through one process and reach daemons through another, both behind PgBouncer.
let postgres: Postgres;
let server: Server;
let ingest: Server;

beforeAll(async () => {
  postgres = await Postgres.start();
  const databaseUrl = await startPgBouncer(await postgres.createDatabase());
  [server, ingest] = await Promise.all(
    (['query', 'ingest'] as const).map((role) => startServer({ databaseUrl, role })),
  );
});
afterEach(async () => {
  const { rules, stops } = await server.get('rules');
  for (const { id } of rules) await server.fetch(`rules/${id}`, { method: 'DELETE' });
  for (const { service } of stops) await switchSampling(server, service, 'on');
});
afterAll(async () => {
  await Promise.all([server.stop(), ingest.stop()]);
  await postgres.stop();
});

function scene() {
  // With no digits, which in a jar's name could pass for a version.
  const service = uniqueService().replace(/\d/g, (digit) => 'ghijklmnop'[digit]);
  return { service, spool: temporaryFolder(), selector: `{service_name="${service}"}` };
}

const command = (...args: string[]) => fleetflame([...args, '--url', server.url]);

test('rules reach the JVMs that they pick, the later one wins, and an expiry restores the earlier', async () => {
  const { service, spool, selector } = scene();
  const [prod, staging] = ['prod', 'staging'].map((env) => new MadeUpAgent(spool, { service, labels: { env } }));
  await testDaemon(ingest.grpcAddress, spool);
  const draft = { selector: selector.replace('}', ',env=~"pr.*"}'), types: ['cpu', 'wall'], note: 'slow\ncheckout' };
  await expect.poll(() => sendJson(server, 'POST', 'rules/preview', draft)).toMatchObject({ jvmCount: 1 });
  expect(await server.get('rules')).toMatchObject({ rules: [] });

  const { id } = await addRule(server, draft);
  await standings(server, id).toEqual(['applied: ']);
  expect([prod.orders, staging.orders]).toEqual([['sampling=on', 'types=cpu+wall'], ['sampling=on']]);

  const later = await addRule(server, { selector, types: ['lock'], expires: '1h' });
  await standings(server, id).toEqual([`overridden: Rule ${later.id} sets the types`]);
  await expect.poll(() => prod.orders).toEqual(['sampling=on', 'types=lock', expect.stringMatching(/^expires=\d+$/)]);
  await sendJson(server, 'PUT', `rules/${later.id}`, { selector, types: ['lock'], expires: '500ms' });
  await expect.poll(() => prod.orders).toEqual(['sampling=on', 'types=cpu+wall']);
  await expect
    .poll(() => server.get('rules/log', { limit: 4 }))
    .toMatchObject({
      entries: [
        { action: 'expired', subject: String(later.id), address: '' },
        { action: 'changed' },
        { action: 'added' },
        {
          action: 'added',
          detail: `${draft.selector}: types cpu+wall; for good`,
          note: 'slow checkout',
          address: '127.0.0.1',
        },
      ],
    });
});

test('each JVM that does not follow a rule says why', async () => {
  const { service, spool, selector } = scene();
  const trusting = temporaryFolder();
  const guarded = new MadeUpAgent(spool, { service, labels: { host: 'a' } });
  const limited = new MadeUpAgent(trusting, { service, labels: { host: 'b' } });
  limited.quirks = { types: ['cpu'], problems: ['JDK 8 has no alloc'] };
  await testDaemon(ingest.grpcAddress, spool, { labels: { host: 'a' } });
  await testDaemon(ingest.grpcAddress, trusting, { labels: { host: 'b' }, allowProbes: true });

  const { id, savedMs, expiresMs } = await addRule(server, { selector, types: ['cpu', 'alloc'], probes: ['a.B.*'] });
  expect(expiresMs - savedMs).toBe(15 * 60_000);
  await standings(server, id).toEqual([
    expect.stringMatching(/^refused: .*--allow-probes$/),
    'refused: It does not sample alloc: JDK 8 has no alloc',
  ]);
  expect(guarded.orders.join()).toMatch(/^sampling=on,types=cpu\+alloc,expires=\d+$/);
  expect(limited.orders.at(-1)).toMatch(/^probe=\d+ a\.B\.\*$/);
});

test('a stop outranks rules, is explained in answers, and outlasts a daemon that cannot reach the server', async () => {
  const { service, spool, selector } = scene();
  const named = { service: '', javaCommand: `${service}-1.2.jar` };
  const [agent, other] = [new MadeUpAgent(spool, named), new MadeUpAgent(spool, { service: uniqueService() })];
  agent.addWindow(distinctStacks(1));
  const { daemon } = await testDaemon(ingest.grpcAddress, spool);
  const { id } = await addRule(server, { selector: '{}', types: ['wall'] });
  await expect.poll(() => server.get('agents', { service })).toMatchObject({ jvms: [{ types: ['wall'] }] });

  const { stdout } = await command('stop', service, '--wait', '1m');
  expect(stdout).toBe(`Sampling is switched off for ${service}.\nJVMs: 1 applied.\n`);
  expect([agent.orders, other.orders]).toEqual([['sampling=off'], ['sampling=on', 'types=wall']]);
  await standings(server, id).toContainEqual(expect.stringMatching(/^switched-off/));
  expect(await server.get('agents', { service })).toMatchObject({ jvms: [{ state: 'switched-off' }] });
  const { warnings } = await server.get('functions', { query: `cpu${selector}` });
  expect(warnings).toContainEqual(expect.stringContaining(`switched off: for ${service} since`));

  await daemon.stop();
  rmSync(join(spool, 'stopped'));
  const newcomer = new MadeUpAgent(spool, named);
  const cutOff = await testDaemon(await brokenServer(), spool);
  await expect.poll(() => newcomer.orders).toEqual(['sampling=off']);
  expect(readFileSync(join(spool, 'stopped'), 'utf8')).toBe(`${service}\n${named.javaCommand}\n`);

  await cutOff.daemon.stop();
  await switchSampling(server, service, 'on');
  await testDaemon(ingest.grpcAddress, spool);
  await expect.poll(() => newcomer.orders).toEqual(['sampling=on', 'types=wall']);
  expect(existsSync(join(spool, 'stopped'))).toBe(false);
});

test('daemons attach only when the server lets them: not under a stop, and not after a death until that is allowed', async () => {
  const { service, selector } = scene();
  const fragile = await fragileOptions();
  const [first, second, sound] = await Promise.all([
    waitingJvm(service, fragile),
    waitingJvm(service, fragile),
    waitingJvm(service, { command: ['burn=300', 'await'] }),
  ]);
  const daemonFor = ({ pid }, address = ingest.grpcAddress) =>
    testDaemon(address, temporaryFolder(), { attach: [parseAttachRule(`pid=${pid}`)], attachOptions: 'window=300ms' });
  const reason = ({ daemon }, jvm) =>
    expect.poll(() => daemon.status().jvms.find(({ pid }) => pid === jvm.pid)?.reason);

  const cutOff = await daemonFor(first, await brokenServer());
  await reason(cutOff, first).toMatch(/^Waiting for the server/);
  await switchSampling(server, '*', 'off');
  const hosts = await Promise.all([daemonFor(first), daemonFor(second)]);
  await reason(hosts[1], second).toBe('Waiting to attach until sampling is resumed');
  await expect.poll(() => ageMs(readStat(second.pid))).toBeGreaterThan(3500);
  await cutOff.daemon.stop();
  expect([first, second].map(({ isRunning }) => isRunning)).toEqual([true, true]);

  // Both daemons hear of it at the same moment.
  await switchSampling(server, '*', 'on');
  const refusals = async () => (await server.get('agents', { service })).attachRefusals;
  await expect.poll(refusals).toHaveLength(1);
  const [{ pid, evidence }] = await refusals();
  const [, crashLog] = /^It crashed with SIGSEGV in C \[fatal\.so.* kept as (\S+)\.$/.exec(evidence) ?? [evidence];
  expect(readFileSync(crashLog, 'utf8'), evidence).toContain('hunter2');
  const [spared, itsHost] = pid === first.pid ? [second, hosts[1]] : [first, hosts[0]];
  const refused = new RegExp(`^Not attached, since JVM ${pid} of this service died during an attach on .*allow-attach`);
  await reason(itsHost, spared).toMatch(refused);
  await reason(await daemonFor(sound), sound).toMatch(refused);
  expect([spared.isRunning, hasAgent(sound)]).toEqual([true, false]);

  await itsHost.daemon.stop();
  expect(await command('allow-attach', service)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('may attach'),
  });
  await expect.poll(() => hasAgent(sound)).toBe(true);
  sound.resume();
  await expect.poll(() => totalOf(server, `cpu${selector}`)).toBeGreaterThan(0);
  expect(await refusals()).toEqual([]);

  const byHand = await fleetflame(['attach', `${spared.pid}`]);
  expect([byHand.code, byHand.stderr]).toEqual([
    1,
    expect.stringMatching(/died during the attach.*SIGSEGV.*hs_err_pid/),
  ]);
});

test('the daemon writes through no link, and names a folder that it cannot write to', async () => {
  const { service, spool, selector } = scene();
  const secret = join(temporaryFolder(), 'secret');
  writeFileSync(secret, 'kept');
  const [linked, blocked] = [0, 1].map(() => new MadeUpRun(spool, { service }));
  for (const path of [join(linked.folder, 'control'), join(spool, 'stopped')]) symlinkSync(secret, path);
  linked.publish('applied.json', '{"revision": 7, "types": {}, "probes": [null]}');
  const ownerUid = process.geteuid() || NOBODY;
  chownSync(linked.folder, ownerUid, -1);
  mkdirSync(join(blocked.folder, 'control'));
  await switchSampling(server, service, 'off');
  await testDaemon(ingest.grpcAddress, spool);

  const { id } = await addRule(server, { selector, types: ['cpu'] });
  await standings(server, id).toEqual([
    expect.stringMatching(/^cannot: Its daemon cannot write to/),
    expect.anything(),
  ]);
  expect(readFileSync(secret, 'utf8')).toBe('kept');
  expect(readFileSync(join(spool, 'stopped'), 'utf8')).toBe(`${service}\n`);
  expect(statSync(join(linked.folder, 'control'))).toMatchObject({ mode: 0o100644, uid: ownerUid });
});

test('a JVM out of sight that writes no windows lives by its applied.json', async () => {
  const { service, spool } = scene();
  const [quiet, dead] = [1, 2].map((pid) => new MadeUpRun(spool, { service, pid, bootId: 'other' }));
  for (const run of [quiet, dead]) run.publish('applied.json', '{"sampling": false}');
  for (const path of [`${quiet.folder}/run.json`, `${dead.folder}/run.json`, `${dead.folder}/applied.json`])
    utimesSync(path, 1, Date.now() / 1000 - 300);
  await testDaemon(ingest.grpcAddress, spool);
  await expect
    .poll(() => server.get('agents', { service }))
    .toMatchObject({
      jvms: [
        { pid: 2, state: 'ended-abruptly', lostSeconds: 0 },
        { pid: 1, state: 'switched-off' },
      ],
    });
});

test('a JVM whose spool is not collected keeps a stop from looking complete, and its spool is named', async () => {
  const { service, spool } = scene();
  await waitingJvm(service, { agent: `spool=${spool}` });
  await testDaemon(ingest.grpcAddress, temporaryFolder(), { attach: [parseAttachRule(`service=${uniqueService()}`)] });
  await switchSampling(server, '*', 'off');
  await expect
    .poll(() => server.get('sampling/jvms', { service }))
    .toMatchObject({ jvms: [{ standing: 'cannot', reason: expect.stringContaining(`does not collect: ${spool}.`) }] });
});

test('a change that names an old revision is refused, a retry adds nothing, and a new note moves nothing', async () => {
  const draft = { selector: '{env="none"}', types: ['cpu'] };
  const add = (body = draft) => sendJson(server, 'POST', 'rules?requestKey=first-attempt', body);
  const [first, again] = await Promise.all([add(), add()]);
  expect(again.id).toBe(first.id);
  await expect(add({ ...draft, types: ['wall'] })).rejects.toThrow(`did add this rule, as rule ${first.id}`);
  const newer = await addRule(server, draft);
  const order = async () => (await server.get('rules')).rules.map(({ id }) => id);
  const put = (changes: object) => sendJson(server, 'PUT', `rules/${first.id}`, { ...draft, ...changes });

  const noted = await put({ note: 'why', revision: first.revision });
  expect(await order()).toEqual([newer.id, first.id]);
  await expect(put({ revision: first.revision })).rejects.toThrow('has been saved since');
  const stale = await command('rules', 'remove', `${first.id}`, '--revision', `${first.revision}`);
  expect(stale).toMatchObject({ code: 1, stderr: expect.stringContaining(`it is at revision ${noted.revision}`) });
  await put({ note: 'why', types: ['wall'], moveToTop: false });
  expect(await order()).toEqual([newer.id, first.id]);
  await put({ note: 'why', types: ['wall'] });
  expect(await order()).toEqual([first.id, newer.id]);
  expect(await server.get('rules/log', { limit: 1 })).toMatchObject({ entries: [{}], hasMore: true });
});

test('a rule says which types it turns off, and a stop minds its spelling and keeps every note', async () => {
  const { service, spool, selector } = scene();
  new MadeUpAgent(spool, { service });
  await testDaemon(ingest.grpcAddress, spool);
  await expect.poll(() => server.get('agents', { service })).toMatchObject({ jvms: [{ types: ['cpu'] }] });
  const { id, warnings } = await addRule(server, { selector, types: ['wall', 'alloc', 'lock'] });
  expect(warnings).toEqual([expect.stringContaining('turns off cpu in 1 JVM')]);
  expect((await server.get('rules')).typesOff).toEqual([{ service, type: 'cpu', ruleId: id, jvms: 1, serviceJvms: 1 }]);

  await expect(switchSampling(server, service.toUpperCase(), 'off')).rejects.toThrow(`Did you mean "${service}"?`);
  for (const note of ['first', 'second', 'second']) {
    await sendJson(server, 'PUT', 'sampling', { service, sampling: 'off', note });
  }
  expect((await switchSampling(server, 'unborn', 'off')).stops).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ service, note: 'first | second', isKnown: true }),
      expect.objectContaining({ service: 'unborn', isKnown: false }),
    ]),
  );
  const { entries } = await server.get('rules/log', { limit: 4 });
  expect(entries.map(({ action, note }) => `${action} ${note}`)).toEqual([
    'stopped ',
    'stopped second',
    'stopped first',
    'added ',
  ]);
});

test('a bad rule is refused with its cause, and only JSON changes anything', async () => {
  const before = await server.get('rules/log');
  const refusals = [
    [{ selector: '{env=prod}' }, /a value in quotes/],
    [{ probes: ['java.util.HashMap.get'] }, /Cannot probe .* java\./],
    [{ probes: ['a.B.*'], expires: 'never' }, /must expire within 24 hours/],
    [{ probes: ['a.B.*'], expires: '25h' }, /must expire within 24 hours/],
    [{ expires: 'now-1m' }, /already passed/],
    [{ expires: '30' }, /not a duration/],
    [{ expires: '1M' }, /"1M" is not a duration/],
    [{ expires: '99999999d' }, /"99999999d" is more than 100 years away/],
    [{ expiry: '1h' }, /no field "expiry"/],
  ] as const;
  for (const [parts, cause] of refusals) {
    await expect(addRule(server, { selector: '{}', types: ['cpu'], ...parts })).rejects.toThrow(cause);
  }
  await expect(sendJson(server, 'PUT', 'sampling', { sampling: 'off' })).rejects.toThrow(/"service" is missing/);
  await expect(sendJson(server, 'PUT', 'rules/999', { selector: '{}', types: ['cpu'] })).rejects.toThrow(/no rule 999/);
  for (const type of ['text/plain', 'text/plain; application/json', 'application/x-www-form-urlencoded']) {
    const init = { method: 'POST', body: '{"selector":"{}","types":["cpu"]}', headers: { 'content-type': type } };
    expect((await server.fetch('rules', init)).status).toBe(415);
  }
  expect(await server.get('rules/log')).toEqual(before);
});

test('of many rules added at once, exactly the limit are kept', async () => {
  const draft = { selector: '{env="none"}', types: ['cpu'] };
  await addRule(server, draft);
  const sql = connect({ url: server.options.databaseUrl }, 1);
  await sql`
    insert into rules (revision, saved_ms, settings, note)
    select revision, saved_ms, settings, 'copy' from rules, generate_series(1, 96)`;
  const adding = Array.from({ length: 5 }, () => addRule(server, draft));
  const refused = (await Promise.allSettled(adding)).filter(({ status }) => status === 'rejected');
  await sql`delete from rules where note = 'copy'`;
  await sql.end();
  expect(refused.map(({ reason }) => reason.message)).toEqual(
    Array(2).fill('There are already 100 rules. Remove one first.'),
  );
});

test('the commands add and list rules, and say what stays switched off', async () => {
  const added = await command('rules', 'add', '{host="none"}', '--types', 'wall+cpu', '--interval', 'wall=50ms');
  expect(added.stdout).toMatch(
    /^Rule \d+: \{host="none"\} types cpu\+wall, wall interval 50ms; expires never\nNo running JVM/,
  );
  expect(await command('stop')).toMatchObject({ code: 1, stderr: expect.stringContaining('give --all') });
  await switchSampling(server, '*', 'off');
  expect((await command('resume', 'shop')).stdout).toContain('The whole fleet is stopped');
  expect((await command('rules')).stdout).toMatch(
    /^Sampling is switched off for the whole fleet .*\nID .*\n\d+ +\{host/,
  );
});
