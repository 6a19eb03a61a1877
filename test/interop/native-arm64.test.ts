import { expect, test } from 'vitest';
import { packagePath } from '../../runtime/package.ts';
import { buildNative } from '../../scripts/build-native.ts';
import { ALL_UNITS, buildUnitTests, expectedOutput } from '../native/unit-tests.ts';
import { execute } from '../support/jvm.ts';

const COMPILER = 'aarch64-linux-gnu-g++';
const COLD_BUILD_MS = 600_000;

test('the agent compiles for arm64', { timeout: COLD_BUILD_MS }, async () => {
  const library = await buildNative({ compiler: COMPILER, output: packagePath('build/arm64/libfleetflame.so') });
  expect((await execute('readelf', ['--file-header', library])).stdout).toContain('AArch64');
});

test('its unit tests pass on an emulated arm64', { timeout: COLD_BUILD_MS }, async () => {
  const program = await buildUnitTests('arm64', COMPILER, ALL_UNITS, []);
  const { stdout } = await execute('qemu-aarch64', ['-L', '/usr/aarch64-linux-gnu', program]);
  expect(stdout).toBe(expectedOutput(ALL_UNITS));
});
