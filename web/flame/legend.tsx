import { memo, type ReactNode } from 'react';
import { Swatch } from '../components/cells.tsx';
import type { ColorGroup } from './colors.ts';
import { type Scene, visibleNodes } from './paint.ts';

const MAX_ENTRIES = 12;
const NOMINAL_WIDTH_PX = 200;

/** One line of as many as fit, unless `isWhole`. */
export function ColorList({ groups, isWhole }: { groups: ColorGroup[]; isWhole?: boolean }): ReactNode {
  return (
    <ul className={isWhole ? 'legend whole' : 'legend'} aria-label="Colours">
      {groups.map(({ name, color }) => (
        <li key={name}>
          <Swatch color={color} /> {name}
        </li>
      ))}
    </ul>
  );
}

/** Names the colours that cover most of the view. */
export const Legend = memo(function Legend(scene: Pick<Scene, 'tree' | 'zoomed' | 'groupOf'>): ReactNode {
  const { tree, groupOf } = scene;
  const areas = new Map<ColorGroup, number>();
  for (const node of visibleNodes({ ...scene, matches: undefined, widthPx: NOMINAL_WIDTH_PX })) {
    if (node === 0) continue;
    const group = groupOf(node);
    areas.set(group, (areas.get(group) ?? 0) + tree.total[node]);
  }
  const largest = [...areas].sort((a, b) => b[1] - a[1]).slice(0, MAX_ENTRIES);
  return <ColorList groups={largest.map(([group]) => group)} />;
});
