import { readFileSync } from 'node:fs';
import { FunctionTotals } from '../../../profile/function-totals.ts';
import { narrowingIn } from '../../../profile/narrowing-fields.ts';
import { packagePath } from '../../../runtime/package.ts';
import type { SelectedTree } from '../../../store/selection/selection.ts';
import type { ExportedPage, ExportQuery } from '../api/export-schema.ts';
import type { FunctionsAnswer } from '../api/functions-schema.ts';
import { graphOf } from './flamegraph-view.ts';
import { bySelf } from './functions-view.ts';

/** The file cannot ask for more detail on a zoom, so it has far more than a screen shows. These make a few megabytes. */
const MAX_NODES = 100_000;
const MAX_FUNCTIONS = 20_000;

type ExportedTree = Pick<SelectedTree, 'tree' | 'table' | 'figures'>;

const DATA_ELEMENT = '<script type="application/json" id="profile">';

/** From the graph's own tree. A second reading could hold windows that came after the first. */
function tableOf({ tree, table: { frames, isTag }, figures }: ExportedTree): FunctionsAnswer {
  const totals = new FunctionTotals().addTree(tree, isTag);
  const rows = totals
    .keys()
    .filter((key) => !isTag(key))
    .map((key) => ({
      name: frames[key].name,
      kind: frames[key].kind,
      self: totals.self[key],
      total: totals.total[key],
    }));
  return { ...figures, functionCount: rows.length, functions: rows.sort(bySelf).slice(0, MAX_FUNCTIONS) };
}

/** One HTML file that needs no server: the dashboard's flame graph and table. Adds to `figures` what it leaves out. */
export function writePage(selected: ExportedTree, type: string, parameters: ExportQuery): Uint8Array {
  const { tree, table: names, figures } = selected;
  const graph = graphOf({ tree, table: names, figures }, { maxNodes: MAX_NODES, invert: false });
  const table = tableOf(selected);
  if (graph.nodes.self.length >= MAX_NODES) {
    figures.warnings.push(
      `The graph has only its ${MAX_NODES.toLocaleString('en')} heaviest boxes. For more, focus on a function.`,
    );
  }
  if (table.functionCount > MAX_FUNCTIONS) {
    figures.warnings.push(
      `The table has only the ${MAX_FUNCTIONS.toLocaleString('en')} costliest functions. CSV has all.`,
    );
  }
  const page: ExportedPage = { query: parameters.query, type, narrowing: narrowingIn(parameters), graph, table };
  // Names are untrusted. With no `<` in it, the text can neither end its element nor open a comment.
  const json = JSON.stringify(page).replaceAll('<', '\\u003c');
  const template = readFileSync(packagePath('dist', 'web', 'export.html'), 'utf8');
  return Buffer.from(template.replace(`${DATA_ELEMENT}</script>`, () => `${DATA_ELEMENT}${json}</script>`));
}
