import type { ReactNode } from 'react';
import { isTag, sum } from '../../profile/model.ts';
import { durationOf, formatShare, formatWeight, hasRate, rateOf } from '../lib/format.ts';
import { markerMeaning, splitName } from '../lib/frame-names.ts';
import type { FlameTree } from './flame-tree.ts';

interface FrameDetailProps {
  tree: FlameTree;
  node: number;
  zoomed: number;
  type: string;
  shareBase: number;
}

function weightsOf(tree: FlameTree, node: number): Record<string, number> {
  if (node === 0 || isTag(tree.kind(node))) return { Total: tree.total[node] };
  // Under a callee, a frame holds only that callee's weight. Its own is known for the function as a whole.
  const { selfWeights } = tree.answer;
  if (selfWeights) return { 'On this path': tree.total[node], 'Self, on all paths': selfWeights[tree.nameIndex[node]] };
  // A class is no code: its weight is the function's own, as in the function table.
  const classes = tree.children(node).filter((child) => tree.kind(child) === 'class');
  return { Total: tree.total[node], Self: tree.self[node] + sum(classes.map((child) => tree.total[child])) };
}

/** A frame's name in full, for a tooltip. */
export function FrameTitle({ tree, node }: { tree: FlameTree; node: number }): ReactNode {
  const { short, packageName, method } = splitName(tree.name(node), tree.kind(node));
  const note = packageName || markerMeaning(short);
  return (
    <>
      <strong>
        {short.slice(0, short.length - method.length)}
        <wbr />
        {method}
      </strong>
      {note && <p className="note">{note}</p>}
    </>
  );
}

export function FrameDetail({ tree, node, zoomed, type, shareBase }: FrameDetailProps): ReactNode {
  const { unit, selectionTotal } = tree.answer;
  const rate = rateOf(type, unit);
  const total = tree.total[node];
  const notes = [
    zoomed > 0 && node > zoomed && `${formatShare(total, tree.total[zoomed])} of the zoomed frame`,
    shareBase !== selectionTotal && `${formatShare(total, selectionTotal)} of the whole selection`,
    tree.omitted(node) > 0 && `${formatShare(tree.omitted(node), total)} of it is in frames too fine to draw`,
  ].filter(Boolean);
  return (
    <>
      <FrameTitle tree={tree} node={node} />
      <table>
        <tbody>
          {Object.entries(weightsOf(tree, node)).map(([title, weight]) => (
            <tr key={title}>
              <th>{title}</th>
              <td>{formatShare(weight, shareBase)}</td>
              <td>{formatWeight(weight, unit)}</td>
              {hasRate(tree.asked.query ?? '', tree.answer) && (
                <td>{rate.format(rate.of(weight, durationOf(tree.answer)))}</td>
              )}
            </tr>
          ))}
        </tbody>
      </table>
      {notes.length > 0 && <p className="note">{notes.join(' · ')}</p>}
    </>
  );
}
