import { type ReactNode, useCallback } from 'react';
import { formatChange, formatPercent } from '../../profile/compare/wording.ts';
import type { DiffAnswer } from '../../services/query/api/diff.ts';
import { FunctionName } from '../components/cells.tsx';
import { Loaded } from '../components/states.tsx';
import { useParameter } from '../lib/location.ts';
import type { Selection } from '../lib/selection.ts';
import type { Theme } from '../lib/theme.ts';
import { type ColorGroup, colorOf, type Tint } from './colors.ts';
import { Differences, type Shade } from './differences.ts';
import { FlameGraph, type Overlay } from './flame-graph.tsx';
import { ColorList } from './legend.tsx';
import type { FlameTree } from './tree.ts';
import { useFlameTree } from './use-flame-tree.ts';

// Red against blue, which colour-blind readers can tell apart too.
const SHADES: Record<Shade, [name: string, Tint]> = {
  'found-more': ['More', [27, 0.18, -0.13]],
  'related-more': ['Grew with it', [27, 0.065, 0.01]],
  'unjudged-more': ['Larger, not judged', [75, 0.1, 0]],
  noise: ['No finding', [260, 0.006, 0.03]],
  'unjudged-less': ['Smaller, not judged', [195, 0.07, 0]],
  'related-less': ['Shrank with it', [250, 0.055, 0.01]],
  'found-less': ['Less', [250, 0.14, -0.12]],
};

interface DiffGraphProps {
  sides: Record<'base' | 'query', Selection>;
  answer: DiffAnswer;
  /** Whose widths are drawn. Code that is gone shows only in the base's. */
  shown: 'base' | 'query';
  search: string;
  picked: string;
}

function overlayOf(tree: FlameTree, differences: Differences, theme: Theme): Overlay {
  const entries = Object.entries(SHADES).map(([shade, [name, tint]]) => [shade, { name, color: colorOf(tint, theme) }]);
  const groups: Record<Shade, ColorGroup> = Object.fromEntries(entries);
  const used = new Set(differences.shades);
  const describe = (node: number): ReactNode => {
    const { baseShare, share, change } = differences.of(node);
    const text = (value: number, format = formatPercent): string =>
      Number.isNaN(value) ? 'zoom in to see' : format(value);
    const rows = { Base: text(baseShare), Query: text(share), 'Change at equal traffic': text(change, formatChange) };
    return (
      <>
        <strong>
          <FunctionName name={tree.name(node)} kind={tree.kind(node)} />
        </strong>
        <table>
          <tbody>
            {Object.entries(rows).map(([title, value]) => (
              <tr key={title}>
                <th>{title}</th>
                <td>{value}</td>
              </tr>
            ))}
          </tbody>
        </table>
        <p className="note">{groups[differences.shades[node]].name}. On this path, with callees and warm-up.</p>
      </>
    );
  };
  const shades = (Object.keys(SHADES) as Shade[]).filter((shade) => used.has(shade));
  const legend = <ColorList groups={shades.map((shade) => groups[shade])} />;
  const found = [...differences.shades.keys()].filter((node) => differences.shades[node].startsWith('found'));
  const openAt = found.length > 0 ? tree.widest(found) : undefined;
  return { groupOf: (node) => groups[differences.shades[node]], describe, legend, openAt };
}

/** One side's flame graph, in colour only where the comparison found something. */
export function DiffGraph({ sides, answer, shown, search, picked }: DiffGraphProps): ReactNode {
  const isBase = shown === 'base';
  const { whole, shown: other } = useFlameTree(sides[isBase ? 'query' : 'base'], useParameter('zoom'));
  const overlay = useCallback(
    (tree: FlameTree, theme: Theme) => overlayOf(tree, new Differences(tree, other ?? tree, isBase, answer), theme),
    [other, isBase, answer],
  );
  return (
    <Loaded result={whole}>
      {() => <FlameGraph parameters={sides[shown]} zoomParameter="zoom" overlayOf={overlay} {...{ search, picked }} />}
    </Loaded>
  );
}
