import type { ReactNode } from 'react';
import { sum } from '../../profile/model.ts';
import { classStart, isJava } from '../../profile/packages.ts';
import { durationOf, formatShare, formatWeight, rateOf } from '../lib/format.ts';
import { markerMeaning } from '../lib/markers.ts';
import type { FlameTree } from './tree.ts';

interface FrameDetailProps {
  tree: FlameTree;
  node: number;
  zoomed: number;
  type: string;
  shareBase: number;
}

function classWeightUnder(tree: FlameTree, node: number): number {
  const classes = node > 0 ? tree.children(node).filter((child) => tree.kind(child) === 'class') : [];
  return sum(classes.map((child) => tree.total[child]));
}

export function FrameDetail({ tree, node, zoomed, type, shareBase }: FrameDetailProps): ReactNode {
  const { unit, selectionTotal } = tree.answer;
  const rate = rateOf(type, unit);
  const name = tree.name(node);
  const start = isJava(name, tree.kind(node)) ? classStart(name) : 0;
  const total = tree.total[node];
  // A class is no code: its weight is the function's own, as in the function table.
  const self = tree.self[node] + classWeightUnder(tree, node);
  const notes = [
    zoomed > 0 && node > zoomed && `${formatShare(total, tree.total[zoomed])} of the zoomed frame`,
    shareBase !== selectionTotal && `${formatShare(total, selectionTotal)} of the whole selection`,
    tree.omitted(node) > 0 && node !== zoomed && 'Click for finer detail',
  ].filter(Boolean);
  return (
    <>
      <strong>{name.slice(start)}</strong>
      {start > 0 && <p className="note">{name.slice(0, start - 1)}</p>}
      {markerMeaning(name) && <p className="note">{markerMeaning(name)}</p>}
      <table>
        <tbody>
          {Object.entries({ Total: total, Self: self }).map(([title, weight]) => (
            <tr key={title}>
              <th>{title}</th>
              <td>{formatShare(weight, shareBase)}</td>
              <td>{formatWeight(weight, unit)}</td>
              <td>{rate.format(rate.of(weight, durationOf(tree.answer)))}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {notes.length > 0 && <p className="note">{notes.join(' · ')}</p>}
    </>
  );
}
