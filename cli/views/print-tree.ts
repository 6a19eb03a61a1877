// Who calls what: the whole tree, and the neighbours of one function.
import { groupBy } from '../../profile/lists.ts';
import { printable } from '../../profile/printable.ts';
import type { SelectionQuery } from '../../services/query/api/common.ts';
import type { FlameGraphAnswer } from '../../services/query/api/flamegraph-schema.ts';
import type { FunctionAnswer } from '../../services/query/api/functions-schema.ts';
import { printColumns, printLeftOut } from '../output/columns.ts';
import { formatShare, formatWeight } from '../output/text.ts';
import type { FileSelection } from './file-selection.ts';
import { headlineOf, type Question, type View } from './question.ts';

type TreeFlags = SelectionQuery & { limit: number; invert?: true };

/** Java's stacks are deep, so a line is indented only where the tree forks. An only callee stands below its caller. */
function printTree({ nodes, names, total, unit }: FlameGraphAnswer): void {
  const childrenOf = groupBy([...nodes.parent.keys()], (node) => nodes.parent[node]);
  const row = (cells: string[], name: string): void =>
    console.log(`${cells.map((cell, column) => cell.padStart(column === 1 ? 7 : 12)).join('')}  ${name}`);
  const waiting: { node: number; branch: string; indent: string }[] = [];
  const addChildren = (parent: number, indent: string): void => {
    const lightestFirst = (childrenOf.get(parent) ?? []).sort((a, b) => nodes.total[a] - nodes.total[b] || b - a);
    for (const [index, node] of lightestFirst.entries()) {
      const [branch, below] = lightestFirst.length === 1 ? ['', ''] : index === 0 ? ['└ ', '  '] : ['├ ', '│ '];
      waiting.push({ node, branch: indent + branch, indent: indent + below });
    }
  };
  row(['TOTAL', '', 'SELF'], 'FUNCTION');
  addChildren(0, '');
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const { node, branch, indent } = next;
    const weight = nodes.total[node];
    const cells = [formatWeight(weight, unit), formatShare(weight, total), formatWeight(nodes.self[node], unit)];
    row(cells, branch + printable(names[nodes.name[node]]));
    addChildren(node, indent);
  }
}

async function treeOfFiles(files: FileSelection, maxNodes: number, invert = false): Promise<FlameGraphAnswer> {
  const { graphOf } = await import('../../services/query/views/flamegraph-view.ts');
  return graphOf(await files.tree({ tags: invert ? 'classes' : 'all', callers: invert }), { maxNodes, invert });
}

export async function tree(question: Question<TreeFlags>): Promise<View> {
  const { limit, ...parameters } = question.parameters;
  // The root is a node too.
  const maxNodes = limit + 1;
  const files = await question.openFiles();
  const answer = await (files
    ? treeOfFiles(files, maxNodes, parameters.invert)
    : question.askAboutWork<FlameGraphAnswer>('flamegraph', { ...parameters, maxNodes }));
  return {
    answer,
    link: question.linkTo('/explore', answer, { invert: parameters.invert && 1 }),
    print() {
      console.log(headlineOf(answer, parameters));
      if (answer.total === 0) return;
      console.log();
      printTree(answer);
      if (answer.nodes.parent.length >= maxNodes)
        console.log(`\nThese are the ${limit} heaviest calls. Raise --limit, or add --focus, to see others.`);
    },
  };
}

function printNeighbours(answer: FunctionAnswer, limit: number): void {
  const { total, self, unit } = answer;
  const callees = self > 0 ? [{ name: '[itself]', total: self }, ...answer.callees] : answer.callees;
  for (const [title, all] of Object.entries({ CALLER: answer.callers, CALLEE: callees })) {
    if (all.length === 0) continue;
    const rows = all
      .toSorted((a, b) => b.total - a.total)
      .slice(0, limit)
      .map((row) => [formatWeight(row.total, unit), formatShare(row.total, total), row.name]);
    console.log();
    printColumns(['TOTAL', 'SHARE', title], rows, 2);
    printLeftOut(all.length - rows.length);
  }
}

export async function callers(question: Question<SelectionQuery & { function: string; limit: number }>): Promise<View> {
  const { function: name, limit, ...parameters } = question.parameters;
  const files = await question.openFiles(parameters);
  const answer = await (files?.oneFunction(name) ??
    question.askAboutWork<FunctionAnswer>('function', { ...parameters, name }));
  return {
    answer,
    link: question.linkTo('/function', answer, { name }),
    print() {
      console.log(headlineOf(answer, parameters, true));
      if (answer.total === 0) return;
      console.log(`${printable(name)} is ${formatShare(answer.total, answer.selectionTotal)} of the selection.`);
      printNeighbours(answer, limit);
    },
  };
}
