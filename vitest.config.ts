import { defineConfig } from 'vitest/config';

const slow = {
  setupFiles: ['test/support/clean-up.ts'],
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000, interval: 200 } },
};

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      {
        test: { name: 'unit', include: ['**/*.test.ts'], exclude: ['test/**', 'node_modules/**'], testTimeout: 60_000 },
      },
      { test: { name: 'system', include: ['test/**/*.test.ts'], exclude: ['test/interop/**'], ...slow } },
      { test: { name: 'interop', include: ['test/interop/**/*.test.ts'], ...slow, hookTimeout: 600_000 } },
    ],
  },
});
