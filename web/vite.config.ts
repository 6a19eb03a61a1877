import { createHash } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import react from '@vitejs/plugin-react';
import { build, defineConfig, type Plugin, type UserConfig } from 'vite';

const pathOf = (file: string): string => fileURLToPath(new URL(file, import.meta.url));

function withPrintableJsx(...plugins: Plugin[]): UserConfig {
  return {
    plugins: [react({ jsxImportSource: 'printable' }), ...plugins],
    resolve: { alias: [{ find: /^printable\/.*/, replacement: pathOf('lib/jsx-runtime.ts') }] },
  };
}

function inlinePage(script: string, style: string, notices: string): string {
  const allow = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${allow(script)}; style-src ${allow(style)}; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Fleetflame</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<div id="root"></div>
<noscript>This profile needs JavaScript. Save the file, and open it in a browser.</noscript>
<script type="application/json" id="profile"></script>
<script type="module">${script}</script>
</html>
<!--
${notices.replaceAll('--', '')}
-->
`;
}

/** Builds `export.html`, one file that loads nothing. The server fills `#profile` in each HTML export. */
function exportPage(): Plugin {
  return {
    name: 'export-page',
    apply: 'build',
    async generateBundle() {
      const built = await build({
        ...withPrintableJsx(),
        configFile: false,
        logLevel: 'warn',
        root: pathOf('export'),
        build: {
          write: false,
          license: { fileName: 'notices.md' },
          rollupOptions: { input: pathOf('export/main.tsx') },
        },
      });
      const files = [built].flat().flatMap((result) => ('output' in result ? result.output : []));
      const script = files.map((file) => (file.type === 'chunk' ? file.code : '')).join('');
      const [style, notices] = ['.css', '.md'].map((ending) =>
        files.map((file) => (file.type === 'asset' && file.fileName.endsWith(ending) ? file.source : '')).join(''),
      );
      // These would end the script's element, or change where it ends.
      const escaped = script.replace(/<(?=\/?script|!--)/gi, '\\x3c');
      this.emitFile({ type: 'asset', fileName: 'export.html', source: inlinePage(escaped, style, notices) });
    },
  };
}

export default defineConfig({
  ...withPrintableJsx(exportPage()),
  // One script, of about 200 KB gzipped, serves every page.
  build: { outDir: '../dist/web', emptyOutDir: true, chunkSizeWarningLimit: 800, license: { fileName: 'notices.md' } },
  server: { proxy: { '/api': process.env.FLEETFLAME_URL ?? 'http://127.0.0.1:4040' } },
});
