import { defineConfig } from 'vite';

/** Builds what Node runs. All of it goes into one folder, so a thread's module is beside the code that starts it. */
export default defineConfig({
  // These come as hundreds of files each, and every process and thread would load them one by one.
  ssr: { noExternal: ['typebox', /^@stdlib\//, /^@opentelemetry\//, '@bufbuild/protobuf'] },
  build: {
    ssr: true,
    target: 'node20',
    outDir: 'dist/node',
    sourcemap: true,
    rolldownOptions: {
      // The command, the server for tests that run it in their own process, and what starts as a process or a thread.
      input: [
        'cli/main.ts',
        'cli/server/serve.ts',
        'agent/host/attach/helper.ts',
        'services/ingest/import/import-thread.ts',
        'services/ingest/push/push-thread.ts',
        'services/query/view-thread.ts',
        'services/worker/job-thread.ts',
        'store/embedded/embedded-thread.ts',
      ],
      // Vite would make every top-level const a var, which V8 cannot treat as a constant in hot loops.
      output: { chunkFileNames: '[name]-[hash].js', topLevelVar: false },
    },
  },
});
