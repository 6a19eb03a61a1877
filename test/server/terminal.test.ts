import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { floorTo, formatTime, MINUTE_MS, WINDOW_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { referencePages } from '../../scripts/reference.ts';
import { connect } from '../../store/database.ts';
import { fleetflame, Process, temporaryFolder } from '../support/process.ts';
import { taggedBatch, writeBatches } from '../support/served.ts';
import { type Server, startOnPostgres } from '../support/server.ts';

const cwd = temporaryFolder();
const startMs = floorTo(Date.now() - 30 * MINUTE_MS, 2 * MINUTE_MS);
const [spikeFrom, spikeTo] = [4, 6].map((minutes) => startMs + minutes * MINUTE_MS);
const KAFKA = 'cpu{service_name="kafka"}';
const CLEAN = 'kafka.log.Cleaner.cleanInto';
let server: Server;

const client = (...args: string[]) => fleetflame(args, { cwd, env: { FLEETFLAME_URL: server.url } });

async function bash(script: string): Promise<string> {
  const env = { FLEETFLAME_URL: server.url, PATH: `${packagePath('bin')}:${process.env.PATH}` };
  const shell = new Process('bash', ['-ec', script], { cwd, env });
  expect(await shell.exited, shell.stderr).toBe(0);
  return shell.stdout;
}

/** The first broker is the busiest in all, and the second one's cleaner takes two cores for two minutes. */
function brokerWindow(broker: number, atMs: number) {
  const entry = (stack: string, count: number) => ({ stack, count, weight: count * 1e7 });
  const cleaner = `[thread: kafka-log-cleaner-thread-N];kafka.log.Cleaner.clean:4;${CLEAN}`;
  const entries = [
    entry('[thread: data-plane-kafka-request-handler-N];kafka.server.KafkaApis.handle:90', broker === 1 ? 900 : 500),
    entry(`${cleaner}:7`, 10),
  ];
  if (broker === 2 && atMs >= spikeFrom && atMs < spikeTo)
    entries.push(entry(`${cleaner}:8;java.security.MessageDigest.digest:300`, 1900), entry(`${cleaner}:99`, 100));
  return taggedBatch(entries, {
    type: 'cpu',
    startMs: atMs,
    labels: { host: `broker-${broker}`, instance: `${broker}` },
  });
}

beforeAll(async () => {
  server = await startOnPostgres();
  const sql = connect({ url: server.options.databaseUrl }, 1);
  const windows = Array.from({ length: 3 * 72 }, (_, i) =>
    brokerWindow(1 + (i % 3), startMs + Math.floor(i / 3) * WINDOW_MS),
  );
  await writeBatches(sql, 'kafka', windows);
  await sql.end();
  const folder = join(cwd, 'kafka/core/src/main/java/kafka/log');
  mkdirSync(folder, { recursive: true });
  const source = ['package kafka.log;', 'class Cleaner {', 'void clean() {', 'cleanInto();', '}', 'void cleanInto() {'];
  writeFileSync(join(folder, 'Cleaner.java'), [...source, '\tread(); // \u001b[2J', 'hash(key);', '}', '}'].join('\n'));
});
afterAll(() => server.stop());

test('a spike is found by its rise, and its lines and callers have their exact weights', async () => {
  const spike = [`cpu{service_name="kafka",host="broker-2"}`, '--from', `${spikeFrom}`, '--to', `${spikeTo}`];
  const results = await Promise.all([
    client('timeline', KAFKA, '--by', 'host'),
    client(
      'annotate',
      ...spike,
      '--pool',
      'kafka-log-cleaner-thread-N',
      '--own-packages',
      'kafka',
      '--source',
      'kafka',
    ),
    client('callers', ...spike, '--function', CLEAN),
  ]);
  const [hosts, lines, whole] = results.map(({ stdout }) => stdout);
  const [, ...peak] = /HOST\n.* (\S+Z) +(\S+Z) +\S+ +(\S+)\n/.exec(hosts);
  expect(peak).toEqual([formatTime(spikeFrom), formatTime(spikeTo), 'broker-2']);
  expect(lines).toMatch(
    /^core\/src\/main\/java\/kafka\/log\/Cleaner.java: .*\nIt has 10 lines, but line 99 was sampled/m,
  );
  expect(lines).toMatch(/ 7 {6}read\(\); \/\/ \ufffd\[2J\n +228.00 s +94.5% +8 {2}hash\(key\);\n/);
  expect(whole).toMatch(
    /CALLER\n241.20 s +100.0% +kafka.log.Cleaner.clean\n\n.*CALLEE\n228.00 s +94.5% +java.security/,
  );
});

test('a file gives the tree, the callers and the lines that the server gives', async () => {
  writeFileSync(join(cwd, 'kafka.pb.gz'), Buffer.from(await (await server.fetch('export?format=pprof')).arrayBuffer()));
  const questions = [['tree'], ['callers', '--function', CLEAN], ['annotate', '--source', '.', '--function', CLEAN]];
  for (const question of questions) {
    const both = await Promise.all([client(...question, KAFKA), client(...question, '--file', 'kafka.pb.gz')]);
    const [fromServer, fromFile] = both.map(({ stdout }) => stdout.trim().split('\n').slice(1));
    expect(fromServer).toEqual([...fromFile, '', expect.stringContaining(server.url)]);
    expect(fromFile.join('\n')).toContain(CLEAN);
  }
});

test('a name that does not exist is refused with the nearest, and one that only has no samples is not', async () => {
  const refusals = [
    ['timeline', { query: 'cpu{service_name="kafak"}' }, 404, 'kafka'],
    ['export', { query: 'cpu{service_name="Kafka"}' }, 404, 'kafka'],
    ['diff', { query: KAFKA, base: 'cpu{service_name="kafk"}' }, 404, 'kafka'],
    ['functions', { query: 'cup' }, 400, 'cpu'],
    ['functions', { focus: 'Cleaner.cleanInto' }, 404, CLEAN],
    ['flamegraph', { function: `${CLEAN}o` }, 404, CLEAN],
    ['function/lines', { name: 'cleanInto' }, 404, CLEAN],
  ] as const;
  for (const [route, parameters, status, name] of refusals) {
    const problem = await (await server.fetch(`${route}?${new URLSearchParams(parameters)}`)).json();
    expect([problem.status, problem.nearest[0], problem.detail]).toEqual([status, name, expect.stringContaining(name)]);
  }
  for (const parameters of [
    { query: KAFKA, to: 'now-2h', focus: CLEAN },
    { query: 'lock{service_name="kafka"}', focus: CLEAN },
    { query: 'cpu{service_name=~"kafak"}' },
    { focus: '[no own code]' },
  ])
    expect(await server.get('functions', parameters)).toMatchObject({ total: 0 });
  const query = 'process_cpu:cpu:nanoseconds:cpu:nanoseconds{service_name="kafak"}';
  expect((await fetch(`${server.url}/pyroscope/render?${new URLSearchParams({ query, from: 'now-1h' })}`)).status).toBe(
    200,
  );
});

test('with --json, answers have their link, and errors are JSON', async () => {
  const earlier = await server.fetch('export?format=pprof&hide=KafkaApis');
  writeFileSync(join(cwd, 'earlier.pb.gz'), Buffer.from(await earlier.arrayBuffer()));
  const cases: [string[], number, object][] = [
    [['findings', KAFKA], 0, { findings: expect.any(Array), link: `${server.url}/findings?service=kafka` }],
    [['findings', 'kafka'], 1, { error: expect.stringContaining('write {service_name="kafka"}') }],
    [['calls'], 0, { methods: [], link: expect.stringContaining('/calls?q=') }],
    [['agents', '{service_name="kafak"}'], 1, { error: expect.stringContaining('no service'), nearest: ['kafka'] }],
    [['top', '--limit', 'many'], 1, { error: expect.stringMatching(/^--limit is not valid/) }],
    [['diff', 'cpu', '--nonsense'], 2, { error: expect.stringContaining('unknown option') }],
    [
      ['diff', '--base-file', 'earlier.pb.gz', '--file', 'kafka.pb.gz', '--focus', 'cleanInto'],
      2,
      { nearest: expect.arrayContaining([CLEAN]) },
    ],
  ];
  const results = await Promise.all(cases.map(([args]) => client(...args, '--json')));
  expect(results.map(({ code, stdout }) => [code, JSON.parse(stdout)])).toMatchObject(cases.map(([, ...rest]) => rest));
});

test('bash completes commands, flags and their choices', async () => {
  const cases = {
    ann: 'annotate',
    'rules re': 'remove',
    'rules add --pr': '--probe --preview',
    'top al': 'alloc',
    'top cpu --own --by p': 'package pool',
    'top --from ""': '',
    'run -- java --s': '',
  };
  const complete = (words: string) =>
    `COMP_WORDS=(fleetflame ${words}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _fleetflame || true; echo "\${COMPREPLY[*]}"`;
  const printed = await bash(['source <(fleetflame completion bash)', ...Object.keys(cases).map(complete)].join('\n'));
  expect(printed).toBe(`${Object.values(cases).join('\n')}\n`);
});

test('the generated pages of the manual are current', async () => {
  for (const [path, text] of Object.entries(await referencePages(server)))
    expect(readFileSync(packagePath(path), 'utf8'), `${path} is stale. Run: npm run reference`).toBe(text);
});
