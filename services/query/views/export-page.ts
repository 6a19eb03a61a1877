import { readFile } from 'node:fs/promises';
import { parseQuery } from '../../../profile/selector.ts';
import { packagePath } from '../../../runtime/package.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { ExportedPage, ExportQuery } from '../api/export.ts';
import { type Export, NO_SAMPLES } from './export.ts';
import { flamegraph } from './flamegraph.ts';
import { functions } from './functions.ts';

/** The file cannot ask for more detail on a zoom, so it has far more than a screen shows. These make a few megabytes. */
const MAX_NODES = 100_000;
const MAX_FUNCTIONS = 20_000;

const DATA_ELEMENT = '<script type="application/json" id="profile">';

/** Names are untrusted. With no `<` in it, the text can neither end its element nor open a comment. */
function embedded(template: string, page: ExportedPage): string {
  const json = JSON.stringify(page).replaceAll('<', '\\u003c');
  return template.replace(`${DATA_ELEMENT}</script>`, () => `${DATA_ELEMENT}${json}</script>`);
}

/** One HTML file that needs no server: the dashboard's flame graph and table, with their data. */
export async function exportPage(reader: Reader, parameters: ExportQuery): Promise<Export> {
  const { query, pool, hide, focus, own, ownPackages } = parameters;
  const { type } = parseQuery(query);
  const graph = await flamegraph(reader, { ...parameters, maxNodes: MAX_NODES, foldRecursion: false, invert: false });
  const table = await functions(reader, { ...parameters, sort: 'self', limit: MAX_FUNCTIONS });
  const { fromMs, toMs, total, trimmed, warnings, nodes } = graph;
  if (total === 0) warnings.push(NO_SAMPLES);
  if (nodes.self.length >= MAX_NODES) {
    warnings.push(`The graph has only its ${MAX_NODES.toLocaleString('en')} heaviest boxes. Focus it for more detail.`);
  }
  if (table.functionCount > MAX_FUNCTIONS) {
    warnings.push(`The table has only the ${MAX_FUNCTIONS.toLocaleString('en')} costliest functions. CSV has all.`);
  }
  const page = { query, type, narrowing: { pool, hide, focus, own, ownPackages }, graph, table };
  const template = await readFile(packagePath('dist', 'web', 'export.html'), 'utf8');
  return { type, fromMs, toMs, total, trimmed, warnings, body: new TextEncoder().encode(embedded(template, page)) };
}
