import type { Panel } from '../../services/query/api/dashboards-schema.ts';
import { DEFAULT_QUERY } from '../lib/use-selection.ts';

export const COLUMNS: typeof import('../../services/query/api/dashboards-schema.ts').GRID_COLUMNS = 12;

const SIZES: Record<Panel['kind'], { w: number; h: number }> = {
  timeline: { w: 6, h: 6 },
  flamegraph: { w: 12, h: 11 },
  table: { w: 6, h: 6 },
  figure: { w: 3, h: 3 },
  endpoints: { w: 12, h: 6 },
  signals: { w: 6, h: 6 },
};

export function newPanel(panels: Panel[]): Panel {
  let number = panels.length + 1;
  while (panels.some(({ id }) => id === `p${number}`)) number++;
  return { id: `p${number}`, kind: 'timeline', title: '', query: DEFAULT_QUERY, x: 0, y: 0, ...SIZES.timeline };
}

/** Replaces the panel of the same id, or puts a new one in the first gap that holds it. */
export function withPanel(panels: Panel[], panel: Panel): Panel[] {
  if (panels.some(({ id }) => id === panel.id)) return panels.map((other) => (other.id === panel.id ? panel : other));
  const { w, h } = SIZES[panel.kind];
  for (let y = 0; ; y++) {
    for (let x = 0; x + w <= COLUMNS; x++) {
      const isTaken = panels.some(
        (other) => other.x < x + w && x < other.x + other.w && other.y < y + h && y < other.y + other.h,
      );
      if (!isTaken) return [...panels, { ...panel, x, y, w, h }];
    }
  }
}
