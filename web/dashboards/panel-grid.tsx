import { Flame, Pencil, X } from 'lucide-react';
import { type ReactNode, useRef } from 'react';
import { GridLayout, type Layout } from 'react-grid-layout';
import type { Dashboard, Panel } from '../../services/query/api/dashboards.ts';
import { Card } from '../components/card.tsx';
import { IconButton } from '../components/controls.tsx';
import { Link } from '../components/link.tsx';
import { useSize } from '../lib/hooks.ts';
import { useSelection } from '../lib/selection.ts';
import { COLUMNS } from './layout.ts';
import { PanelContent } from './panel-content.tsx';
import { withVariables } from './variables.tsx';

interface PanelGridProps {
  panels: Panel[];
  variables: Dashboard['variables'];
  editing?: { onChange(panels: Panel[]): void; onOpen(panel: Panel): void };
}

const GRID = { cols: COLUMNS, rowHeight: 32, margin: [10, 10], containerPadding: [0, 0] } as const;

export function PanelGrid({ panels, variables, editing }: PanelGridProps): ReactNode {
  const holder = useRef<HTMLDivElement>(null);
  const { width } = useSize(holder);
  const { from, to } = useSelection();

  function place(layout: Layout): void {
    const places = new Map(layout.map(({ i, x, y, w, h }) => [i, { x, y, w, h }]));
    editing?.onChange(panels.map((panel) => ({ ...panel, ...places.get(panel.id) })));
  }

  function actionsOf(panel: Panel, query: string): ReactNode {
    if (!editing) {
      const changes = { q: query, split: panel.splitBy, focus: panel.function, invert: panel.invert ? '1' : undefined };
      return (
        <Link
          to="/explore"
          changes={changes}
          className="button icon quiet on-hover"
          aria-label="Open in Explore"
          title="Open in Explore"
        >
          <Flame />
        </Link>
      );
    }
    return (
      <>
        <IconButton icon={Pencil} label="Edit the panel" className="quiet" onClick={() => editing.onOpen(panel)} />
        <IconButton
          icon={X}
          label="Remove the panel"
          className="quiet"
          onClick={() => editing.onChange(panels.filter((other) => other !== panel))}
        />
      </>
    );
  }

  return (
    <div ref={holder} className={editing ? 'panels editing' : 'panels'}>
      {width > 0 && (
        <GridLayout
          width={width}
          gridConfig={GRID}
          layout={panels.map(({ id, x, y, w, h }) => ({ i: id, x, y, w, h, minW: 2, minH: 3, maxH: 40 }))}
          dragConfig={{ enabled: !!editing, handle: '.card > header', cancel: 'button' }}
          resizeConfig={{ enabled: !!editing }}
          onDragStop={place}
          onResizeStop={place}
        >
          {panels.map((panel) => {
            const query = withVariables(panel.query, variables);
            return (
              <div key={panel.id}>
                <Card title={panel.title} actions={actionsOf(panel, query)} className={`panel-${panel.kind}`}>
                  <PanelContent panel={panel} selection={{ query, from, to }} />
                </Card>
              </div>
            );
          })}
        </GridLayout>
      )}
    </div>
  );
}
