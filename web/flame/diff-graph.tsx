import { type ReactNode, useCallback, useEffect, useRef } from 'react';
import { formatChange, formatPercent } from '../../profile/compare/wording.ts';
import type { DiffAnswer } from '../../services/query/api/diff-schema.ts';
import { Loaded } from '../components/states.tsx';
import { change, useParameter } from '../lib/location.ts';
import type { Theme } from '../lib/theme.ts';
import type { Selection } from '../lib/use-selection.ts';
import { type ColorGroup, colorOf, type Tint } from './colors.ts';
import { Differences, type Shade } from './differences.ts';
import { FlameGraph } from './flame-graph.tsx';
import type { FlameTree } from './flame-tree.ts';
import type { Overlay } from './flame-view.tsx';
import { FrameTitle } from './frame-detail.tsx';
import { ColorList } from './legend.tsx';
import { useFlameTree } from './use-flame-tree.ts';
import { zoomKeyOf } from './zoom-key.ts';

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
  /** Whether `answer` is still that of an earlier comparison. */
  isOutdated: boolean;
  /** Whose widths are drawn. Code that is gone shows only in the base's. */
  shown: 'base' | 'query';
  search: string;
  picked: string;
}

/** `figuresOf` gives the rows of a frame's tooltip, by title, and `note` says what they are of. */
export function overlayOf(
  tree: FlameTree,
  differences: Differences,
  theme: Theme,
  note: string,
  figuresOf: (node: number) => Record<string, string>,
): Overlay {
  const entries = Object.entries(SHADES).map(([shade, [name, tint]]) => [shade, { name, color: colorOf(tint, theme) }]);
  const groups: Record<Shade, ColorGroup> = Object.fromEntries(entries);
  const used = new Set(differences.shades);
  const describe = (node: number): ReactNode => {
    const rows = figuresOf(node);
    return (
      <>
        <FrameTitle tree={tree} node={node} />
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
        <p className="note">
          {groups[differences.shades[node]].name}. {note}
        </p>
      </>
    );
  };
  const shades = (Object.keys(SHADES) as Shade[]).filter((shade) => used.has(shade));
  const legend = <ColorList groups={shades.map((shade) => groups[shade])} isWhole />;
  const openAt = differences.widestFinding();
  return { groupOf: (node) => groups[differences.shades[node]], describe, legend, openAt };
}

/** One side's flame graph, in colour only where the comparison found something. */
export function DiffGraph({ sides, answer, isOutdated, shown, search, picked }: DiffGraphProps): ReactNode {
  const isBase = shown === 'base';
  const zoomKey = useParameter('zoom');
  const { whole, shown: other } = useFlameTree(sides[isBase ? 'query' : 'base'], zoomKey);
  const drawn = useFlameTree(sides[shown], '').whole;

  // Once for each comparison, so that Reset still shows the whole graph.
  const opened = useRef('');
  useEffect(() => {
    const comparison = JSON.stringify(sides);
    if (opened.current === comparison || !drawn.data || !whole.data) return;
    if (isOutdated || drawn.isPlaceholderData || whole.isPlaceholderData) return;
    opened.current = comparison;
    const frame = zoomKey ? 0 : new Differences(drawn.data, whole.data, isBase, answer).openingFrame();
    if (frame > 0) change({ zoom: zoomKeyOf(drawn.data, frame) }, { replace: true });
  });

  const overlay = useCallback(
    (tree: FlameTree, theme: Theme) => {
      const differences = new Differences(tree, other ?? tree, isBase, answer);
      return overlayOf(tree, differences, theme, 'On this path, with callees and warm-up.', (node) => {
        const { baseShare, share, change: growth } = differences.of(node);
        const text = (value: number, format = formatPercent): string =>
          Number.isNaN(value) ? 'zoom in to see' : format(value);
        const shares = { Base: text(baseShare), Query: text(share) };
        // One scale does not hold for several endpoints.
        return (answer.endpoints?.length ?? 0) > 1
          ? shares
          : { ...shares, 'Change at equal traffic': text(growth, formatChange) };
      });
    },
    [other, isBase, answer],
  );
  return (
    <Loaded result={whole}>
      {() => (
        <FlameGraph
          parameters={sides[shown]}
          zoomParameter="zoom"
          overlayOf={overlay}
          search={search}
          picked={picked}
        />
      )}
    </Loaded>
  );
}
