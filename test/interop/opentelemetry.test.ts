// The extension inside OpenTelemetry's own Java agent.
import { expect, test } from 'vitest';
import { jarPath } from '../../agent/host/jars.ts';
import { packagePath } from '../../runtime/package.ts';
import { attach } from '../native/attach.ts';
import { nanosOf, readRun, stacksOf } from '../native/profiled-run.ts';
import { requestCounts, weightsByTag } from '../native/requests.ts';
import { findJdk, mavenJar, OPENTELEMETRY_AGENT } from '../support/jdks.ts';
import { compileFolder, startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';

const LIBRARIES = [
  'io.opentelemetry:opentelemetry-api:1.34.1',
  'io.opentelemetry:opentelemetry-context:1.34.1',
  'io.projectreactor:reactor-core:3.6.11',
  'org.reactivestreams:reactive-streams:1.0.4',
  'org.jetbrains.kotlin:kotlin-stdlib:1.9.25',
  'org.jetbrains.kotlinx:kotlinx-coroutines-core-jvm:1.8.1',
];
const HANDOVERS = ['Plain', 'Executor', 'Future', 'Reactor', 'Kotlin', 'Resumed'];
const ROUNDS = 15;
const TRACES = { child: 'c'.repeat(32), slow: `f0${'5'.repeat(30)}`, afterwards: 'a'.repeat(32) };

test.each([
  { version: 8, isLate: false },
  { version: 21, isLate: false },
  { version: 25, isLate: true },
])(
  'on JDK $version, samples have their request, and requests are counted (late: $isLate)',
  async ({ version, isLate }) => {
    const spool = temporaryFolder();
    const libraries = [jarPath('api')];
    for (const library of LIBRARIES) libraries.push(await mavenJar(library));
    const agent = `spool=${spool},types=+wall,interval=1ms,alloc-interval=16k,window=500ms`;
    const jvm = await startJvm({
      jdk: await findJdk(version),
      agent: isLate ? undefined : agent,
      command: ['Traced'],
      classPath: [...libraries, await compileFolder(packagePath('test/interop/traced'), libraries)],
      jvmArgs: ['-Xmx256m', '-XX:TieredStopAtLevel=1', `-javaagent:${await mavenJar(OPENTELEMETRY_AGENT)}`],
      env: {
        // Given twice, it still counts once.
        OTEL_JAVAAGENT_EXTENSIONS: `${jarPath('otel')},${jarPath('otel')}`,
        // Only the requests that bring a sampled trace are exported.
        OTEL_TRACES_SAMPLER: 'parentbased_always_off',
        OTEL_TRACES_EXPORTER: 'console',
        OTEL_METRICS_EXPORTER: 'none',
        OTEL_LOGS_EXPORTER: 'none',
      },
    });
    const [, port] = await jvm.waitForOutput(/port (\d+)\./);
    const get = async (path: string, trace?: string): Promise<string | null> => {
      const headers = trace ? { traceparent: `00-${trace}-${'1'.repeat(16)}-01` } : undefined;
      return (await fetch(`http://127.0.0.1:${port}/${path}`, { headers })).headers.get('span');
    };
    if (isLate) {
      await get('named', '9'.repeat(32));
      await expect.poll(() => jvm.stderr).toContain('GET /named');
      expect(jvm.stderr).not.toMatch(/fleetflame|pyroscope/i);
      expect(await attach(jvm, agent)).toBe(0);
      await expect.poll(() => readRun(spool, jvm).windows.length).toBeGreaterThan(2);
    }
    const afterwardsSpan = await get('afterwards', TRACES.afterwards);
    for (let round = 0; round < ROUNDS; round++) {
      await Promise.all([...HANDOVERS, 'failing', 'manual'].map((name) => get(`${name.toLowerCase()}/${round}`)));
    }
    await get('named');
    const childsRequest = await get('child', TRACES.child);
    const slowSpan = await get('slow', TRACES.slow);
    await jvm.printed('afterwards');
    jvm.resume();
    expect(await jvm.exited).toBe(0);
    expect(jvm.stderr).not.toMatch(/\[fleetflame\]|fleetflame\.(otel|internal)|exception|restricted/i);

    const run = readRun(spool, jvm);
    const served = (requests: number) => ({ requests, errors: 0 });
    expect(requestCounts(run)).toEqual({
      ...Object.fromEntries(HANDOVERS.map((name) => [`GET /${name.toLowerCase()}`, served(ROUNDS)])),
      ...Object.fromEntries(['afterwards', 'named', 'child', 'slow'].map((name) => [`GET /${name}`, served(1)])),
      'GET /failing': { requests: ROUNDS, errors: ROUNDS },
      'GET /manual': served(ROUNDS),
      'GET /users/{id}/cart': served(ROUNDS),
      named: served(1),
    });
    const exported = jvm.stderr.match(/(?<=')GET \/\w+(?=' :)/g);
    expect(exported).toEqual([...(isLate ? ['GET /named'] : []), 'GET /afterwards', 'GET /child', 'GET /slow']);
    expect(jvm.stderr).toContain(`pyroscope.profile.id=${slowSpan}`);

    for (const stacks of version === 8 ? [run.stacks] : [run.stacks, stacksOf(run, 'alloc')]) {
      const endpointsOf = (name: string): string[] => Object.keys(weightsByTag(stacks, `Traced.in${name}`));
      for (const name of [...HANDOVERS, 'Child', 'Slow', 'Afterwards']) {
        expect(endpointsOf(name), name).toEqual([`GET /${name.toLowerCase()}`]);
      }
      expect([endpointsOf('Named'), endpointsOf('Background')]).toEqual([['named'], ['']]);
    }
    const idsOf = (name: string): string[][] =>
      ['trace_id', 'span_id', 'root_span_id'].map((tag) =>
        Object.keys(weightsByTag(run.stacks, `Traced.in${name}`, tag)),
      );
    const childSpan = /'child' : \w+ (\w+)/.exec(jvm.stderr)?.[1];
    expect(idsOf('Child')).toEqual([[TRACES.child], [childSpan], [childsRequest]]);
    expect(idsOf('Slow')).toEqual([[TRACES.slow], [slowSpan], ['']]);
    expect(idsOf('Afterwards')).toEqual([[TRACES.afterwards], [afterwardsSpan], ['']]);

    const ofSlow = (type: string) => stacksOf(run, type).filter(({ labels }) => labels.trace_id === TRACES.slow);
    const durationNanos = nanosOf(ofSlow('requests'), ({ names }) => names[0] === '[kept slow]');
    expect(durationNanos).toBeGreaterThan(1.5e9);
    expect(Math.abs(nanosOf(ofSlow('wall')) / durationNanos - 1)).toBeLessThan(0.2);
  },
);
