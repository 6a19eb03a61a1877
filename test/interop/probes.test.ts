import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { callsIn, percentileNanos } from '../../profile/call-latency.ts';
import { sum } from '../../profile/model.ts';
import { packagePath } from '../../runtime/package.ts';
import { expectTrueNames, expectTrueNamesAfterAttach } from '../native/names.ts';
import { readWindow } from '../native/profiled-run.ts';
import { ALLOWED_PATTERNS, REFUSED_PATTERNS } from '../probes/patterns.ts';
import { compileScript, ProbedRun } from '../probes/probed-run.ts';
import { findJdk, JDK_VERSIONS } from '../support/jdks.ts';
import { defaultJdk, execute } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { startOnPostgres } from '../support/server.ts';

const compiling = ['Compile', '600', packagePath('test/probes/workload')];
const NAMED = packagePath('test/interop/named-parameters/Named.java');
const script = (...scenes: string[]) => ['shop.Script', ...scenes];

/** What so many rounds of the scene `threads` call, in all its threads. */
function callsOfCart(rounds: number) {
  return {
    'shop.Cart.<init>': rounds + rounds / 50,
    'shop.Cart.add': 2 * rounds,
    'shop.Cart.lazily': rounds,
    'shop.Cart.lambda$lazily$0': rounds,
    'shop.Cart.compareTo': rounds,
    'shop.Cart.countDown': rounds,
    'shop.Cart.fibonacci': 15 * rounds,
    'shop.Cart.parse': (3 * rounds) / 100,
  };
}

let namedClasses: string;
beforeAll(async () => {
  for (const version of JDK_VERSIONS) await findJdk(version);
  namedClasses = temporaryFolder();
  await execute(join(defaultJdk().home, 'bin/javac'), ['--release', '8', '-parameters', '-d', namedClasses, NAMED]);
});

/** The oldest and the newest JDK run everything. Another runs what it does in a way of its own. */
const onJdks = (...others: number[]) => test.each([JDK_VERSIONS[0], ...others, JDK_VERSIONS.at(-1)]);

describe('on each JDK that differs', () => {
  // JDK 21 has the first virtual threads.
  onJdks(21)('JDK %i: calls are counted exactly, from the first to the one that exits', async (version) => {
    const jdk = await findJdk(version);
    const virtual = version >= 21 ? ['virtual=500'] : [];
    const run = await ProbedRun.start({
      jdk,
      agent: 'window=100ms,probe=shop.Cart.*,probe=shop.Cart.add,probe=shop.Priced.price,probe=shop.Slow.*',
      jvmArgs: ['-Xverify:all', '-Xcheck:jni', '-Xss400k'],
      command: script('threads=10000', 'loaders', 'overflow=20', ...virtual, 'exit'),
    });
    await run.ended();
    const { 'shop.Slow.bottomless': descents, ...calls } = run.totals('calls');
    expect(calls).toEqual({
      ...callsOfCart(40_000),
      'shop.Priced.price': 40_000,
      // Of two odd class loaders, one hides the probe. Its copy of the class is left alone, and works.
      'shop.Slow.tiny': 1,
      'shop.Slow.exit': 1,
      ...(version >= 21 && { 'shop.Slow.yielding': 5000 }),
    });
    expect(descents).toBeGreaterThan(20_000);
    const timed = (method: string) => callsIn(run.buckets(`shop.${method}`));
    expect(['Cart.add', 'Cart.fibonacci', 'Cart.parse', 'Cart.<init>', 'Slow.bottomless'].map(timed)).toEqual([
      40_000, 40_000, 1200, 40_400, 20,
    ]);
    expect(timed('Slow.yielding')).toBe(version >= 21 ? 5000 : 0);
    // JDK 8's launcher earns warnings of its own before main().
    expect(run.jvm.stdout.split('scene 0')[1] + run.jvm.stderr).not.toMatch(/WARNING|Warning/);
  });

  onJdks()(
    'JDK %i: after a late attach a probe goes in, comes out with its counts, and goes in again',
    async (version) => {
      const jdk = await findJdk(version);
      const command = script('threads=1000', 'await', 'threads=1000', 'await', 'threads=1000', 'await', 'threads=100');
      const run = await ProbedRun.start({ jdk, command, jvmArgs: ['-Xverify:all'] }, true);
      await run.jvm.printed('scene 1\n');
      expect(await run.attach('window=10m')).toBe(0);
      expect(await run.want(['shop.Cart.*'])).toMatchObject([{ state: 'active', methods: 8 }]);
      await run.resumeUntil(3);
      // The counters stay open for the whole window, so code that was not restored would go on counting.
      expect(await run.want([])).toEqual([]);
      await run.resumeUntil(5);
      await run.want(['shop.Cart.*']);
      run.jvm.resume();
      expect((await run.ended()).totals('calls')).toEqual(callsOfCart(4400));
    },
  );

  // JDK 17 is the last here that drops them.
  onJdks(17)('JDK %i: parameters keep their names while a probe is in, and after', async (version) => {
    const jdk = await findJdk(version);
    const options = { jdk, agent: 'window=200ms', jvmArgs: ['-Xverify:all'], classPath: [namedClasses] };
    const run = await ProbedRun.start({ ...options, command: ['Named'] });
    await run.jvm.printed('scene 0\n');
    expect(await run.want(['Named.order'])).toMatchObject([{ state: 'active', message: '' }]);
    await run.resumeUntil(1);
    await run.want([]);
    await run.resumeUntil(2);
    run.jvm.resume();
    expect((await run.ended()).totals('calls')).toEqual({ 'Named.order': 1 });
    expect(run.jvm.stdout.match(/^\[.*/gm)).toEqual(Array(3).fill('[args:0, count:0, item:16, items:0, owner:0]'));
  });

  // JDK 11 lays out its constants in its own way, and JDK 21 does not announce every class.
  onJdks(11, 21)('JDK %i: frames have their true names, before and after a probe', async (version) => {
    await expectTrueNames(await findJdk(version));
  });

  onJdks()('JDK %i: frames have their true names after a late attach, in both modes', async (version) => {
    for (const mode of ['async', 'safepoint']) await expectTrueNamesAfterAttach(await findJdk(version), mode);
  });

  onJdks()('JDK %i: probes go in and out of a JVM under stress with all types on', async (version) => {
    const jdk = await findJdk(version);
    const agent = 'types=cpu+wall+alloc+lock,interval=1ms,window=500ms,probe=Stress.null*';
    const run = await ProbedRun.start({ jdk, agent, command: ['Stress', '600000'], timeoutMs: 120_000 });
    await run.jvm.printed('started');
    for (const patterns of [['Stress*.*'], [], ['Stress*.*']]) await run.want(patterns);
    expect(await run.jvm.stop('SIGTERM'), run.jvm.stdout + run.jvm.stderr).toBe(143);
    expect(run.totals('calls')['Stress.nullChecks']).toBeGreaterThan(0);
  });
});

test('calls whose windows a full spool dropped are counted as lost, and not as samples', async () => {
  const run = await ProbedRun.start({
    agent: 'types=cpu,window=100ms,spool-limit=48k,probe=shop.Cart.add',
    command: script('threads=10000', 'await'),
  });
  const lastOf = (type) => readWindow(run.files(type).at(-1)).comments;
  await expect.poll(() => lastOf('calls').dropped_samples_of_type).toBe('80000');
  run.jvm.resume();
  await run.ended();
  expect(lastOf('cpu').dropped_samples).toBe(lastOf('cpu').dropped_samples_of_type);
});

test('times count exceptions, and recursion once, and leave out the cost of the probes inside', async () => {
  const run = await ProbedRun.start({
    agent: 'probe=shop.Slow.*',
    command: script('timed', 'tiny=1', 'nested=1000000'),
  });
  await run.ended();
  const took = [...run.jvm.stdout.matchAll(/^took (\d+) (\d+)$/gm)];
  const times = run.totals('call_time');
  for (const [method, column, least] of [
    ['shop.Slow.failAfter', 1, { total: 157e6, 50: 1e6, 99: 20e6 }],
    ['shop.Slow.descend', 2, { total: 50e6, 50: 0.5e6, 99: 0.5e6 }],
  ] as const) {
    // The truth lies between what the method was told to take and what its caller saw.
    const outside = took.map((match) => Number(match[column])).sort((a, b) => a - b);
    expect(times[method]).toBeGreaterThan(least.total * 0.99);
    expect(times[method]).toBeLessThan(sum(outside));
    for (const percent of [50, 99] as const) {
      expect(percentileNanos(run.buckets(method), percent)).toBeGreaterThan(least[percent] * 0.96);
      expect(percentileNanos(run.buckets(method), percent)).toBeLessThan(outside[percent - 1] * 1.032);
    }
  }
  expect(run.totals('calls')).toEqual({
    'shop.Slow.failAfter': 100,
    'shop.Slow.descend': 1000,
    'shop.Slow.spin': 200,
    'shop.Slow.manyTiny': 1,
    'shop.Slow.tiny': 1_000_001,
  });

  const outside = Number(/nested took (\d+)/.exec(run.jvm.stdout)?.[1]);
  const costOfCall = Number(readWindow(run.files('calls').at(-1)).comments.call_cost_nanos);
  expect(costOfCall).toBeGreaterThan(0);
  expect(times['shop.Slow.manyTiny']).toBeLessThan(Math.max(2, outside - 1e6 * costOfCall));
});

test('counts and times reach the API through a daemon', async () => {
  const server = await startOnPostgres();
  onTestFinished(() => server.stop().then(() => undefined));
  const java = [join(defaultJdk().home, 'bin/java'), '-cp', await compileScript(), ...script('threads=500', 'timed')];
  const options = ['--server', server.grpcAddress, '--options', 'probe=shop.Cart.*,probe=shop.Slow.failAfter'];
  await execute(packagePath('bin/fleetflame'), ['run', '--service', 'shop', ...options, '--', ...java]);

  const expected = { ...callsOfCart(2000), 'shop.Slow.failAfter': 100 };
  const { methods } = await server.get('calls', { query: 'calls{service_name="shop"}' });
  expect(Object.fromEntries(methods.map(({ name, calls }) => [name, calls]))).toEqual(expected);
  const slow = methods.find(({ name }) => name === 'shop.Slow.failAfter');
  expect(slow.timedCalls).toBe(100);
  expect(slow.meanNanos).toBe(slow.totalNanos / 100);
  expect(slow.p99Nanos).toBeGreaterThan(19e6);
  const table = await server.get('functions', { query: 'calls' });
  expect(table).toMatchObject({ unit: 'count', total: sum(Object.values(expected)), warnings: [] });
  expect(Object.fromEntries(table.functions.map(({ name, self }) => [name, self]))).toEqual(expected);
});

test('a probe that costs too much removes itself and says so, and the others stay', async () => {
  const agent = 'probe=shop.Slow.tiny,probe=shop.Cart.*';
  const run = await ProbedRun.start({ agent, command: script('tinyUntilTold', 'threads=100') });
  await run.jvm.printed('scene 0\n');
  const [hot, other] = await run.applied(([first]) => first?.state === 'removed');
  expect(hot.message).toMatch(/cost too much: \d+ calls a second.*shop\.Slow\.tiny/);
  expect(other.state).toBe('waiting');
  run.jvm.resume();
  expect((await run.ended()).totals('calls')).toMatchObject(callsOfCart(400));
  expect(run.jvm.stderr).toContain('probe shop.Slow.tiny was removed: it cost too much');
});

test('the JVM refuses the patterns that the server does, and a probe expires with no daemon', async () => {
  const run = await ProbedRun.start({ agent: 'window=100ms', command: script('await', 'tiny=5') });
  await run.jvm.printed('scene 0\n');
  const states = await run.want([...REFUSED_PATTERNS.map(([pattern]) => pattern), ...ALLOWED_PATTERNS]);
  expect(states).toMatchObject([
    ...REFUSED_PATTERNS.map(([, cause]) => ({ state: 'refused', message: expect.stringContaining(cause) })),
    ...ALLOWED_PATTERNS.map(() => ({ state: 'waiting' })),
  ]);
  await run.want(['shop.Slow.tiny'], Date.now() + 1500);
  await run.applied((probes) => probes.every(({ state }) => state === 'expired'));
  run.jvm.resume();
  expect((await run.ended()).totals('calls')).toEqual({});
});

test("a named module's classes are probed, and a pattern that matches too much is turned away", async () => {
  const agent = 'window=200ms,probe=com.sun.tools.javac.parser.*';
  const run = await ProbedRun.start({ agent, jvmArgs: ['-Xverify:all'], command: compiling });
  await expect.poll(() => run.folder).toBeDefined();
  await run.applied(([parser]) => parser?.methods > 200);
  const [wide] = await run.want(['com.sun.tools.javac.*']).then((states) => states.slice(-1));
  expect(wide).toMatchObject({ state: 'refused', message: expect.stringMatching(/matches \d+ methods/) });
  await run.jvm.stop('SIGTERM');
  expect(run.totals('calls')['com.sun.tools.javac.parser.Scanner.nextToken']).toBeGreaterThan(0);
});

test('a probe whose classes load later is removed once they pass the limit', async () => {
  const run = await ProbedRun.start({ agent: 'window=200ms,probe=com.sun.tools.javac.*', command: compiling });
  await expect.poll(() => run.folder).toBeDefined();
  const [probe] = await run.applied(([first]) => first?.state === 'removed');
  expect(probe.message).toContain('too many methods');
  expect(await run.jvm.stop('SIGTERM')).toBe(143);
});
