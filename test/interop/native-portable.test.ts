import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { incompatibility } from '../../agent/host/attach/compatibility.ts';
import { packagePath } from '../../runtime/package.ts';
import { buildTarget } from '../../scripts/build-native.ts';
import { buildPortable, PROCESSORS, portableTarget } from '../../scripts/build-portable.ts';
import { emulatedArm64 } from '../native/arm64.ts';
import { expectKnownAnswers } from '../native/expectations.ts';
import { oldGlibcJdk } from '../native/portable-jdks.ts';
import {
  failedPercent,
  nanosIn,
  nanosOf,
  profile,
  stacksOf,
  truthsOf,
  worstShareError,
} from '../native/profiled-run.ts';
import { expectTrueTypes } from '../native/true-types.ts';
import { ALL_UNITS, expectedOutput } from '../native/unit-tests.ts';
import { execute, type Jdk, startJvm } from '../support/jvm.ts';

beforeAll(async () => {
  for (const processor of PROCESSORS) await buildPortable(processor);
});

test.each(PROCESSORS)('the %s library needs glibc 2.17 at most, and no file that musl lacks', async (processor) => {
  const library = await buildPortable(processor);
  const { stdout } = await execute('readelf', ['--file-header', '--dynamic', '--version-info', library]);
  expect(stdout).toContain({ x64: 'X86-64', arm64: 'AArch64' }[processor]);
  const found = (pattern: RegExp) => Array.from(stdout.matchAll(pattern), ([, match]) => match);
  expect(found(/NEEDED.*\[(.*)\]/g).sort()).toEqual(['libc.so.6', 'libdl.so.2', 'libm.so.6', 'libpthread.so.0']);
  expect(Math.max(...found(/Name: GLIBC_2\.(\d+)/g).map(Number))).toBe(17);
  const { stdout: symbols } = await execute('nm', ['--dynamic', '--defined-only', library]);
  const others = symbols.match(/\S+$/gm)?.filter((name) => !name.startsWith('Java_fleetflame_internal_Agent_'));
  expect(others).toEqual(['Agent_OnAttach', 'Agent_OnLoad', 'fleetflame_loaded']);
  const bytes = readFileSync(library);
  expect(incompatibility(bytes, { executable: bytes, libcPath: '/lib/ld-musl.so.1' })).toBeUndefined();
});

test("musl's loader finds every symbol that the library needs", async () => {
  const { stdout, stderr } = await execute('/lib/ld-musl-x86_64.so.1', ['--list', await buildPortable('x64')]);
  expect([stdout, stderr]).toEqual([expect.stringContaining('libc.so.6 => /lib/ld-musl'), '']);
});

test('the unit tests pass on an emulated arm64', async () => {
  const program = await buildTarget({
    ...(await portableTarget('arm64')),
    sources: ALL_UNITS,
    compileFlags: ['-O2', '-g0'],
    // Stripped like the library, so that both use one build of zig's C++ runtime.
    linkFlags: ['-O2', '-s', '-rdynamic', '-pthread'],
    output: packagePath('build/unit-tests-arm64'),
  });
  const [emulator, ...args] = (await emulatedArm64()).emulator;
  const { stdout } = await execute(emulator, [...args, program]);
  expect(stdout).toBe(expectedOutput(ALL_UNITS));
}, 600_000);

test('in a JVM on an emulated arm64, stacks are whole and shares are true', async () => {
  const { jdk, emulator } = await emulatedArm64();
  const run = await profile({
    jdk,
    wrapper: emulator,
    jvmArgs: ['-XX:+UseSerialGC'],
    agent: 'interval=4ms',
    command: ['InTurn', '3', 'Split'],
  });
  expect([run.info.mode, run.jvm.stderr]).toEqual(['async', '']);
  expect(failedPercent(run.stacks)).toBeLessThan(5);
  expect(worstShareError(truthsOf(run.jvm)[0], run.stacks)).toBeLessThan(20);
  const stacks = run.stacks.map(({ names }) => names.join(' ')).filter((names) => /^Split\.scramble /.test(names));
  expect(stacks).not.toEqual([]);
  expect(stacks.filter((names) => !/ Phases\.run Split\.main .*InTurn\.main$/.test(names))).toEqual([]);

  const allocating = await profile({ jdk, wrapper: emulator, command: ['Scenes', 'garbage=2'] });
  expect(nanosIn(stacksOf(allocating, 'alloc'), 'Scenes.main')).toBeGreaterThan(0);
});

describe('in a JVM on glibc 2.17', () => {
  let jdk: Jdk;
  beforeAll(async () => {
    jdk = await oldGlibcJdk();
  });

  test('the C library is that one alone', async () => {
    const jvm = await startJvm({ jdk, agent: 'no-such-option=1', command: ['Scenes', 'await'] });
    await jvm.printed('waiting');
    const libcs = new Set(readFileSync(`/proc/${jvm.pid}/maps`, 'utf8').match(/\S+\/libc[.-].*/g));
    await jvm.stop();
    expect([...libcs]).toEqual([expect.stringContaining('/libc-2.17.so')]);
    expect(jvm.stderr).toContain("'no-such-option=1'");
  });

  test('an unusable spool is explained, and the program runs', async () => {
    const jvm = await startJvm({ jdk, agent: 'spool=/dev/null/spool', command: ['Scenes', 'burn=1'] });
    expect([await jvm.exited, jvm.stderr]).toEqual([0, expect.stringContaining('Not a directory')]);
  });

  test("a native thread is sampled on the C library's default stack, and probes count exactly", async () => {
    const command = ['Scenes', 'plainThread=2000', 'shortThreads=50'];
    const run = await profile({ jdk, agent: 'interval=1ms,probe=Split.inlined', command });
    const plain = run.stacks.filter(({ thread }) => thread === 'plain');
    expect(nanosIn(plain, 'fixture::churn')).toBeGreaterThan(0);
    expect(nanosIn(stacksOf(run, 'calls'), 'Split.inlined')).toBe(50);
  });

  test('a call straight from Java code into the C library keeps its callers', async () => {
    const run = await profile({ jdk, agent: 'interval=1ms', command: ['Clock', '1000'] });
    const inClock = run.stacks.filter(({ thread, names }) => thread === 'main' && /clock_gettime/.test(names.join()));
    expect(nanosIn(inClock, 'Clock.main') / nanosOf(inClock)).toBeGreaterThan(0.9);
  });

  test('every type has its known answers', async () => {
    await expectKnownAnswers(jdk, '', [], ['Split', 'Intrinsics']);
    await expectTrueTypes(jdk, true);
  });
});
