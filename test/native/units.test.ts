import { expect, test } from 'vitest';
import { findCompiler } from '../../scripts/native-toolchain.ts';
import { AGENT_PATH, execute } from '../support/jvm.ts';
import { ALL_UNITS, buildUnitTests, expectedOutput, TABLE_AND_WRITER } from './unit-tests.ts';

test.each([
  { sanitizer: 'address', sources: ALL_UNITS },
  { sanitizer: 'thread', sources: TABLE_AND_WRITER },
])('the C++ unit tests pass under the $sanitizer sanitizer', async ({ sanitizer, sources }) => {
  const program = await buildUnitTests(sanitizer, findCompiler() ?? 'g++', sources, [`-fsanitize=${sanitizer}`]);
  // Older sanitizers cannot place their shadow memory under the wide address randomisation of newer kernels.
  const { stdout, stderr } = await execute('setarch', ['--addr-no-randomize', program]);
  expect(stderr).toBe('');
  expect(stdout).toBe(expectedOutput(sources));
});

test('the library needs only libc, and exports only its entry points', async () => {
  const { stdout: dynamic } = await execute('readelf', ['--dynamic', AGENT_PATH]);
  const needed = [...dynamic.matchAll(/NEEDED.*\[(.*)\]/g)].map(([, name]) => name);
  expect(needed.filter((name) => !/^(ld-linux|lib(c|dl|rt|m|pthread)\.)/.test(name))).toEqual([]);
  const { stdout: symbols } = await execute('nm', ['--dynamic', '--defined-only', AGENT_PATH]);
  const others = symbols.match(/\S+$/gm)?.filter((name) => !name.startsWith('Java_fleetflame_internal_Agent_'));
  expect(others).toEqual(['Agent_OnAttach', 'Agent_OnLoad', 'fleetflame_loaded']);
});

test('with no compiler, the build says what to install and succeeds', async () => {
  const env = { ...process.env, CXX: 'no-such-compiler' };
  const { stderr } = await execute('npx', ['tsx', 'scripts/build-native.ts'], { env });
  expect(stderr).toContain('apt install g++');
});
