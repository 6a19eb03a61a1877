import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { buildProbes } from '../../scripts/build-probes.ts';
import { temporaryFolder } from '../support/process.ts';

test('without Maven the build goes on with no classes, and says what to install', async () => {
  const folder = temporaryFolder();
  const said = vi.spyOn(console, 'error').mockImplementation(() => {});
  vi.stubEnv('PATH', folder);
  const isBuilt = await buildProbes(folder).finally(() => vi.unstubAllEnvs());
  expect(isBuilt).toBe(false);
  expect(said.mock.calls.join()).toContain('apt install maven');
  expect(readFileSync(join(folder, 'classes.inc'), 'utf8')).toMatch(/^""$/m);
});
