import { EventEmitter, once } from 'node:events';
import { cpSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { visibleLog } from '../../services/query/control/visible.ts';
import { graphOf } from '../../services/query/grafana/grafana-stacks.ts';
import { Lanes, LIGHT_BYTES } from '../../services/query/lanes.ts';
import { expire } from '../../services/worker/expire.ts';
import { summarise } from '../../services/worker/jobs.ts';
import { MINUTE_NODES } from '../../services/worker/summarise.ts';
import { connect } from '../../store/database.ts';
import { migrate } from '../../store/migrate.ts';
import { Reader } from '../../store/selection/reader.ts';
import { CPU_ID } from '../foreign/calls.ts';
import { stacksOfLevels } from '../foreign/levels.ts';
import { Postgres } from '../support/postgres.ts';
import { temporaryFolder } from '../support/process.ts';
import { Store } from './store.ts';
import { views } from './views.ts';

const baseMs = floorTo(Date.now(), DAY_MS) - DAY_MS;
const between = (fromMs, toMs) => ({ from: String(baseMs + fromMs), to: String(baseMs + toMs) });
let postgres: Postgres;
let store: Store;

beforeAll(async () => {
  postgres = await Postgres.start();
  store = await Store.create(postgres);
});
afterAll(async () => {
  await store.sql.end();
  await postgres.stop();
});

describe('warnings', () => {
  const write = (service, types, labels, frame = 'work', offsetMs = 0) =>
    store.write(
      types.map((type) => ({
        service,
        type,
        labels: { sampling_mode: 'async', ...labels },
        startMs: baseMs + offsetMs,
        stacks: [[[frame], 1e7]],
      })),
    );
  const notOfSamples = ({ warnings }) => warnings.filter((warning) => !warning.includes('Only '));
  const warningsOf = async (query, range = between(0, HOUR_MS)) =>
    notOfSamples(await views.functions(store.reader(), { query, ...range, sort: 'self', limit: 1 }));

  test.each([
    ['alloc', { java_version: '17.0.9' }, /before JDK 25/],
    ['alloc', { java_version: '25.0.1' }],
    ['cpu', { java_version: '17.0.9' }],
    ['cpu', { sampling_mode: 'safepoint' }, /safepoint mode/],
    ['cpu', { sampling_mode: 'jfr' }, /samples only Java code/],
    ['lock', { sampling_mode: 'jfr' }, /shorter than its threshold/],
    ['cpu', { sampling_mode: 'runnable' }, /estimated from wall-clock/],
    ['wall', { attached_late: 'true' }, /attached to while running/],
    ['live', { attached_late: 'true', java_version: '25.0.1' }, /Older objects are not seen/],
    ['lock', { attached_late: 'true', java_version: '21.0.5' }],
  ])('%s with %j has the warning %s', async (type, labels, pattern = undefined) => {
    const service = `${type} ${Object.values(labels)}`;
    await write(service, [type], labels);
    expect(await warningsOf(`${type}{service_name="${service}"}`)).toEqual(
      pattern ? [expect.stringMatching(pattern)] : [],
    );
  });

  test('a bias is told in every view, beside the mix, and only where its JVMs are selected', async () => {
    await write('mixed', ['cpu'], { instance: 'sound' }, 'work', HOUR_MS / 2);
    for (const offsetMs of [0, 3 * HOUR_MS]) {
      await write('mixed', ['cpu'], { instance: `biased${offsetMs}`, sampling_mode: 'safepoint' }, 'work', offsetMs);
    }
    const query = 'cpu{service_name="mixed"}';
    const parameters = { query, base: query, ...between(0, HOUR_MS), name: 'work', format: 'pprof', sort: 'self' };
    const sizes = { limit: 1, points: 10, maxNodes: 10 };
    const { labels, calls, ...others } = views;
    for (const [name, view] of Object.entries(others)) {
      const { warnings } = await view(store.reader(), { ...parameters, ...sizes });
      expect(warnings.join(), name).toMatch(/modes are mixed.*Sampled in safepoint mode/);
    }
    expect(await warningsOf('cpu{service_name="mixed",instance="sound"}')).toEqual([]);
    expect(await warningsOf(query, between(HOUR_MS / 4, HOUR_MS))).toEqual([]);
  });

  test('much unsampled CPU is explained, and a little is not', async () => {
    await write('untimed', ['cpu'], { instance: 'a' }, '[unsampled]');
    for (const instance of ['b', 'c', 'd', 'e']) await write('untimed', ['cpu'], { instance });
    for (const view of [views.flamegraph, views.functions]) {
      const warningsFor = async (instances) => {
        const query = `cpu{service_name="untimed",instance=~"${instances}"}`;
        const parameters = { query, ...between(0, HOUR_MS), sort: 'self', limit: 10, maxNodes: 10 } as const;
        return notOfSamples(await view(store.reader(), parameters));
      };
      expect(await warningsFor('a|b')).toEqual([expect.stringMatching(/^50.0% of the CPU is .unsampled.*no timer/)]);
      expect(await warningsFor('.*')).toEqual([]);
    }
  });

  test('a JDK is known though its label has too many values to group by', async () => {
    await write('crowded', ['cpu'], {});
    await store.sql`update services set instance_labels = '{java_version}' where name = 'crowded'`;
    await write('crowded', ['alloc'], { java_version: '21.0.5' });
    expect(await warningsOf('alloc{service_name="crowded"}')).toEqual([expect.stringContaining('before JDK 25')]);
  });

  test('waits that virtual threads hide are told, even where no wait was seen at all', async () => {
    await write('loom', ['cpu'], { java_version: '20.0.2' }, '[virtual thread]');
    await write('loom', ['cpu'], { java_version: '21.0.5' });
    for (const type of ['lock', 'wall']) {
      expect(await warningsOf(`${type}{service_name="loom"}`)).toEqual([
        expect.stringMatching(/virtual threads in "loom".*on a carrier/),
      ]);
    }
    expect(await warningsOf('lock{service_name="loom",java_version="21.0.5"}')).toEqual([]);
  });

  test.each([
    ['coroutines', 'kotlinx.coroutines.DispatchedTask.run'],
    ['Reactor', 'reactor.core.publisher.Mono.subscribe'],
  ])('wall and lock say that work suspended in %s is not seen', async (service, frame) => {
    await write(service, ['cpu', 'wall'], {});
    expect(await warningsOf(`wall{service_name="${service}"}`)).toEqual([]);
    await write(service, ['cpu'], {}, frame, 10_000);
    const warning = expect.stringMatching(new RegExp(`${service} .*in "${service}". Work that is suspended`));
    expect(await warningsOf(`wall{service_name="${service}"}`)).toEqual([warning]);
    expect(await warningsOf(`lock{service_name="${service}"}`)).toEqual([warning]);
    expect(await warningsOf(`cpu{service_name="${service}"}`)).toEqual([]);
  });

  test('JVMs that cannot record a type are said to be missing from it', async () => {
    for (const java_version of ['1.8.0_452', '21', '21.0.1', '21.0.10']) await write('old', ['cpu'], { java_version });
    const ofJdk = (pattern) => warningsOf(`alloc{service_name="old",java_version=~"${pattern}"}`);
    expect(await ofJdk('.*')).toEqual([
      'Leaves out JVMs of "old": the agent cannot record alloc before JDK 11 or on JDK 19 to 21.0.1.',
    ]);
    expect([await ofJdk('21'), await ofJdk('21.0.10')].map(({ length }) => length)).toEqual([1, 0]);
    expect(await warningsOf('lock{service_name="old"}')).toEqual([]);
  });
});

describe('timelines', () => {
  /** One busy core, in windows between these seconds. */
  const windowsOf = (service, instance, seconds) =>
    seconds.slice(1).map((endSeconds, index) => ({
      service,
      labels: { instance },
      startMs: baseMs + seconds[index] * 1000,
      durationMs: (endSeconds - seconds[index]) * 1000,
      stacks: [[['[thread: web]', 'work'], (endSeconds - seconds[index]) * 1e9]],
    }));
  const every = (length, phase) => Array.from({ length: 180 / length + 1 }, (_, i) => phase + i * length);
  const cutAt = (phase, ...cuts) => [...every(10, phase), ...cuts].sort((a, b) => a - b);
  async function cores(selector, parameters) {
    const all = { query: `cpu{${selector}}`, ...between(0, 3 * MINUTE_MS), limit: 1, ...parameters };
    const { series, stepMs } = await views.timeline(store.reader(), all);
    return { stepMs, cores: [...new Set(series[0].values.map((nanos) => nanos / stepMs / 1e6))] };
  }

  test('a steady load stays level where a rule cut its windows, in any step and from summaries', async () => {
    await store.write([
      ...windowsOf('cut', 'a', cutAt(8, 61, 63, 72)),
      ...windowsOf('cut', 'b', cutAt(4, 61, 66, 121)),
      ...windowsOf('cut', 'c', cutAt(0, 61)),
    ]);
    for (const isSummarised of [false, true]) {
      if (isSummarised) await store.work(Date.now());
      for (const stepMs of [10_000, MINUTE_MS]) {
        for (const split of [{}, { function: 'work' }, { splitBy: '__pool__' }]) {
          const parameters = { points: (3 * MINUTE_MS) / stepMs, ...split };
          expect(await cores('service_name="cut"', parameters)).toEqual({ stepMs, cores: [3] });
          expect(await cores('service_name="cut",instance="a"', parameters)).toEqual({ stepMs, cores: [1] });
        }
      }
    }
  });

  test('so does a fleet with too many windows to look through, whose log tells when to look', async () => {
    await store.write(windowsOf('vast', 'a', cutAt(8, 61)));
    await store.work(Date.now(), [summarise]);
    await store.sql`
      update summaries set windows = 100000 where service_id = (select id from services where name = 'vast')`;
    await store.sql`
      insert into control_log (at_ms, action, subject, detail, note, address)
      values (${baseMs + 59_000}, 'added', '1', '', '', '')`;
    expect(await cores('service_name="vast"', { points: 400 })).toEqual({ stepMs: MINUTE_MS, cores: [1] });
  });

  test('a client that sends every 15 s gets steps that hold whole windows', async () => {
    await store.write(windowsOf('pushed', 'a', every(15, 2)));
    expect(await cores('service_name="pushed"', { points: 400 })).toEqual({ stepMs: 30_000, cores: [1] });
  });
});

describe("Grafana's flame graph", () => {
  async function stacksIn(own: Store, labelSelector, more = {}) {
    const times = { start: BigInt(baseMs), end: BigInt(baseMs + 10 * DAY_MS) };
    const choice = { profileTypeID: CPU_ID, labelSelector, ...times, maxNodes: 0n, ...more };
    return stacksOfLevels(await graphOf(own.reader(), [choice]));
  }
  const including = (name) => ({ stackTraceSelector: { callSite: [], frameFilter: { includeFunctionNames: [name] } } });

  test('shows lost samples as a frame, however few nodes are asked for', async () => {
    const stacks = ['a', 'b', 'c', 'd'].map((name) => [[name], 1e7]);
    await store.write([{ service: 'lossy', labels: {}, startMs: baseMs, droppedSamples: 1, stacks }]);
    const lossy = (more) => stacksIn(store, '{service_name="lossy"}', more);
    expect(await lossy()).toEqual({ a: 1e7, b: 1e7, c: 1e7, d: 1e7, '[lost samples]': 1e7 });
    expect(await lossy({ maxNodes: 1n })).toEqual({ other: 4e7, '[lost samples]': 1e7 });
    expect(await lossy(including('a'))).toEqual({ a: 1e7, '[lost samples]': 1e7 / 4 });
  });

  test('shows what a filter cannot judge, and what a selector cannot reach, once windows have expired', async () => {
    const own = await Store.create(postgres);
    onTestFinished(() => own.sql.end());
    const light = Array.from({ length: MINUTE_NODES + 9 }, (_, i) => [['main', `leaf${i}`], 1]);
    const stacks = [[['main', 'heavy'], 1e6, 10_000], ...light];
    await own.write([{ service: 'aged', labels: { pod: 'p' }, startMs: baseMs, stacks }]);
    await own.work(baseMs + 9 * DAY_MS);
    await expire(own.sql, baseMs + 9 * DAY_MS);
    expect(await stacksIn(own, '{}', including('heavy'))).toEqual({
      'main;heavy': 1e6,
      '[trimmed: may match the filter]': 11,
    });
    expect(await stacksIn(own, '{pod="p"}')).toEqual({ '[too old to select by JVM]': 1e6 + light.length });
  });
});

test('a timeline is answered while a dozen heavy graphs wait for one slot, and those come out whole', async () => {
  const stacks = Array.from({ length: 9000 }, (_, i) => [[`caller${i % 100}`, `callee${Math.floor(i / 100)}`], 1]);
  await store.write([{ service: 'broad', labels: {}, startMs: baseMs, stacks }]);
  const lanes = new Lanes(1);
  const { sql, caches } = store.reader();
  const parameters = { query: 'cpu{service_name="broad"}', ...between(0, HOUR_MS), maxNodes: 9, points: 9, limit: 9 };
  const ask = (view) =>
    lanes.run((pace) => view(new Reader(sql, caches, 1 << 28, () => false, null, pace), parameters));
  const gate = new EventEmitter();
  const holder = lanes.run(({ hold }) => {
    hold(LIGHT_BYTES + 1);
    return once(gate, 'open');
  });
  const totals = [];
  const graphs = Array.from({ length: 12 }, async () => totals.push((await ask(views.flamegraph)).total));
  expect([(await ask(views.timeline)).total, totals]).toEqual([9000, []]);
  gate.emit('open');
  await Promise.all([holder, ...graphs]);
  expect(totals).toEqual(Array(12).fill(9000));
});

test("log entries from before they had a selector are still shown to just their service's tokens", async () => {
  const sql = connect({ url: await postgres.createEmptyDatabase() }, 1);
  onTestFinished(() => sql.end());
  const earlier = temporaryFolder();
  cpSync(packagePath('migrations'), earlier, { recursive: true, filter: (path) => !path.includes('log_selectors') });
  await migrate(sql, earlier);
  const selectors = [
    String.raw`{note="a\"}: b",service_name="shop"}`,
    "{note='}', other=`\\`, service_name='shop'}",
    '{service_name="bank",note="{service_name=\\"shop\\"}"}',
    '{}',
  ];
  for (const [index, selector] of selectors.entries()) {
    await sql`
      insert into control_log (at_ms, action, subject, detail, note, address)
      values (0, 'added', ${index}, ${`${selector}: types cpu; for good`}, '', '')`;
  }
  await migrate(sql, packagePath('migrations'));
  expect((await visibleLog(sql, null, 10)).map(({ selector }) => selector).reverse()).toEqual(selectors);
  expect((await visibleLog(sql, ['shop'], 10)).map(({ subject }) => subject)).toEqual(['1', '0']);
});
