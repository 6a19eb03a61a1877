import { fileURLToPath } from 'node:url';
import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';

export default defineConfig({
  plugins: [react({ jsxImportSource: 'printable' })],
  resolve: {
    alias: [{ find: /^printable\/.*/, replacement: fileURLToPath(new URL('lib/jsx-runtime.ts', import.meta.url)) }],
  },
  // One script, of about 170 KB gzipped, serves every page.
  build: { outDir: '../dist/web', emptyOutDir: true, chunkSizeWarningLimit: 700, license: { fileName: 'notices.md' } },
  server: { proxy: { '/api': process.env.FLEETFLAME_URL ?? 'http://127.0.0.1:4040' } },
});
