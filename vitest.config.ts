import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Small files that take long. Vitest starts large files first, so one of these would run alone at the end. */
const LONG_FILES = /\/(units|package|compose|schemathesis|native-portable)\.test\.ts$/;

class LongFilesFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isLong = ({ moduleId }: TestSpecification): number => Number(LONG_FILES.test(moduleId));
    return (await super.sort(files)).sort((a, b) => isLong(b) - isLong(a));
  }
}

/** Each starts many processes and takes minutes, which `npm test` cannot spare. */
const SLOWEST = ['test/host/{demo,end-to-end}.test.ts', 'test/server/embedded.test.ts', 'test/fleet/faults.test.ts'];

/** The tests of Citus itself, and those of the store, of faults and of upgrades once more. */
const ON_CITUS = [
  'test/citus/*.test.ts',
  'test/server/{api,calls,endpoints,losses,marks,retention,selection,signals,summaries,tags,views,worker,writer}.test.ts',
  'test/{compare,upgrade}/*.test.ts',
  'test/formats/{imports,snapshots}.test.ts',
  'test/foreign/grafana.test.ts',
  'test/access/scopes.test.ts',
  'test/fleet/{faults,protocol}.test.ts',
];

const slow = {
  setupFiles: ['test/support/clean-up.ts'],
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000, interval: 200 } },
};

export default defineConfig({
  test: {
    // More than the two cores that they are timed on, since most of them wait for a JVM or a server at times.
    maxWorkers: 3,
    sequence: { sequencer: LongFilesFirst },
    projects: [
      {
        test: { name: 'unit', include: ['**/*.test.ts'], exclude: ['test/**', 'node_modules/**'], testTimeout: 60_000 },
      },
      {
        test: {
          name: 'system',
          include: ['test/**/*.test.ts'],
          exclude: ['test/{interop,citus}/**', ...SLOWEST],
          ...slow,
        },
      },
      { test: { name: 'long', include: SLOWEST, ...slow } },
      { test: { name: 'interop', include: ['test/interop/**/*.test.ts'], ...slow, hookTimeout: 1_200_000 } },
      {
        test: {
          name: 'citus',
          include: ON_CITUS,
          ...slow,
          setupFiles: [...slow.setupFiles, 'test/citus/in-place-of-postgres.ts'],
        },
      },
    ],
  },
});
