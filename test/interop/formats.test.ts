import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { beforeAll, describe, expect, test } from 'vitest';
import { importCollapsed } from '../../profile/formats/collapsed-read.ts';
import type { ImportedFile } from '../../profile/formats/imported.ts';
import { importJfr } from '../../profile/formats/jfr/import.ts';
import { importPprof } from '../../profile/formats/pprof-import.ts';
import { sum } from '../../profile/model.ts';
import { eventsByJfrTool, nanosOf, pathsByJfrTool, pathsOf, QUICK_START, runRecorded } from '../formats/recording.ts';
import { stacksOf } from '../support/imported.ts';
import { asyncProfilerArg, findJdk, mavenJar } from '../support/jdks.ts';
import { defaultJdk, execute } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { startOnPostgres } from '../support/server.ts';
import { folded } from '../support/stacks.ts';

const folder = temporaryFolder();

describe("async-profiler's recording", () => {
  const path = join(folder, 'async.jfr');
  let file: ImportedFile;
  beforeAll(async () => {
    const options = `interval=10ms,wall=20ms,alloc=256k,lock=1ms,jfr,file=${path}`;
    await runRecorded({ jvmArgs: [await asyncProfilerArg(options)] });
    file = importJfr(readFileSync(path));
  });

  test("gives what the JDK's tool reads in it", async () => {
    const events = await eventsByJfrTool(
      path,
      'ExecutionSample,WallClockSample,ObjectAllocation*,JavaMonitorEnter,ThreadPark',
    );
    const of = (pattern) => events.filter(({ type }) => pattern.test(type));
    expect(pathsOf(file, 'cpu')).toEqual(pathsByJfrTool(of(/ExecutionSample/), () => 10e6));
    expect(pathsOf(file, 'wall')).toEqual(pathsByJfrTool(of(/WallClock/), ({ samples }) => samples * 20e6));
    expect(pathsOf(file, 'alloc')).toEqual(
      pathsByJfrTool(of(/Allocation/), (event) => event.tlabSize ?? event.allocationSize),
    );
    const lockNanos = sum(of(/Monitor|Park/).map(({ duration }) => Math.max(1e6, nanosOf(duration))));
    expect(sum(Object.values(pathsOf(file, 'lock')))).toBeCloseTo(lockNanos, -4);
  });

  test('gives the same stacks once its own converter has made pprof or collapsed text of it', async () => {
    const converter = await mavenJar('tools.profiler:jfr-converter:4.5');
    const converted = async (name, ...args) => {
      await execute(join(defaultJdk().home, 'bin/java'), [
        ...QUICK_START,
        '-jar',
        converter,
        ...args,
        path,
        join(folder, name),
      ]);
      return readFileSync(join(folder, name));
    };
    const withoutThreads = (imported, type) =>
      folded(
        Object.entries(stacksOf(imported, type)).map(([stack, weight]) => [
          [stack.replace(/^\[thread: .*?\];/, '')],
          weight,
        ]),
      );
    const cpu = withoutThreads(file, 'cpu');
    expect(withoutThreads(importCollapsed(String(await converted('cpu.collapsed', '--cpu'))), 'cpu')).toEqual(cpu);
    expect(withoutThreads(importPprof(gunzipSync(await converted('cpu.pb.gz', '--cpu'))), 'cpu')).toEqual(cpu);
    const allocations = String(await converted('alloc.collapsed', '--alloc', '--total'));
    expect(withoutThreads(importCollapsed(allocations, 'alloc'), 'alloc')).toEqual(withoutThreads(file, 'alloc'));
  });
});

test.each([
  [8, 'settings=profile', 'ExecutionSample'],
  [25, 'jdk.CPUTimeSample#enabled=true', 'CPUTimeSample'],
])("the recorder of JDK %i with %s gives the CPU samples that the JDK's tool reads", async (version, options, type) => {
  const path = join(folder, `jdk-${version}.jfr`);
  await runRecorded({ jdk: await findJdk(version), jvmArgs: [`-XX:StartFlightRecording=${options},filename=${path}`] });
  const samples = await eventsByJfrTool(path, type, await findJdk(25));
  const file = importJfr(readFileSync(path));
  expect(file.warnings.join()).not.toContain('assumed');
  const nanos = pathsByJfrTool(samples, ({ samplingPeriod = 'PT0.01S' }) => nanosOf(samplingPeriod));
  // On a busy machine the periods may be scaled to the measured load.
  const isScaled = file.warnings.join().includes('scaled');
  for (const stack of ['Recorded.round;Recorded.compute', 'Recorded.lockedRound;Recorded.compute']) {
    expect(pathsOf(file, 'cpu', 'counts')[stack]).toBe(pathsByJfrTool(samples)[stack]);
    if (!isScaled) expect(pathsOf(file, 'cpu')[stack]).toBeCloseTo(nanos[stack], -3);
  }
});

const GO_HEAP = `package main

import ("os"; "runtime"; "runtime/pprof")

var kept [][]byte

func main() {
	runtime.MemProfileRate = 1
	for i := 0; i < 300; i++ { kept = append(kept[:i/3], make([]byte, 4096)) }
	runtime.GC()
	file, _ := os.Create("heap.pb.gz")
	pprof.WriteHeapProfile(file)
}
`;

test("Go's heap profile, imported twice and exported, reads in go tool pprof as it did before", async () => {
  writeFileSync(join(folder, 'heap.go'), GO_HEAP);
  // Go compiles its pprof tool on first use. Built as the Go clients are, it shares their standard library.
  const options = { cwd: folder, env: { ...process.env, CGO_ENABLED: '0' } };
  const go = async (...args) => (await execute('go', args, options)).stdout;
  const selfBytes = async (name) => {
    const top = await go(
      'tool',
      'pprof',
      '-top',
      '-unit=B',
      '-nodefraction=0',
      '-sample_index=inuse_space',
      '-symbolize=none',
      name,
    );
    return folded(
      [...top.matchAll(/^ *([1-9]\d*)B +(?:\S+ +){4}(\S+)/gm)].map(([, bytes, name]) => [[name], Number(bytes)]),
    );
  };
  const [server] = await Promise.all([startOnPostgres(), go('run', 'heap.go')]);
  for (const at of ['now-10m', 'now-5m'])
    await server.import(readFileSync(join(folder, 'heap.pb.gz')), { service: 'go', at });
  const { functions } = await server.get('functions', { query: 'inuse_space' });
  const exported = await fetch(`${server.url}/api/v1/export?query=inuse_space&format=pprof`);
  writeFileSync(join(folder, 'exported.pb.gz'), Buffer.from(await exported.arrayBuffer()));
  await server.stop();

  const original = await selfBytes('heap.pb.gz');
  expect(original['main.main']).toBeGreaterThan(99 * 4096);
  expect(functions.find(({ name }) => name === 'main.main').self).toBe(original['main.main']);
  expect(await selfBytes('exported.pb.gz')).toEqual(original);
});
