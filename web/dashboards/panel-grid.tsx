import { Flame, Pencil, X } from 'lucide-react';
import { type ReactNode, useRef } from 'react';
import { GridLayout, type Layout } from 'react-grid-layout';
import type { Dashboard, Panel } from '../../services/query/api/dashboards-schema.ts';
import { Card } from '../components/card.tsx';
import { IconButton } from '../components/controls.tsx';
import { SINGLE_CLICKS } from '../components/dialog.tsx';
import { Link } from '../components/link.tsx';
import { WarningsOf } from '../components/states.tsx';
import { useSize } from '../lib/hooks.ts';
import { selectionLink, useSelection } from '../lib/use-selection.ts';
import { COLUMNS } from './layout.ts';
import { narrowingOf, PanelContent, queryOf } from './panel-content.tsx';

interface PanelGridProps {
  panels: Panel[];
  variables: Dashboard['variables'];
  editing?: { isSaving: boolean; onChange(panels: Panel[]): void; onOpen(panel: Panel): void };
}

const GRID = { cols: COLUMNS, rowHeight: 32, margin: [10, 10], containerPadding: [0, 0] } as const;
/** In a narrower window the panels stand one above the other, and cannot be moved. */
const MIN_GRID_PX = 640;

function layoutOf(panels: Panel[], isStacked: boolean): Layout {
  if (!isStacked) return panels.map(({ id, x, y, w, h }) => ({ i: id, x, y, w, h, minW: 2, minH: 3, maxH: 40 }));
  const inReadingOrder = panels.toSorted((a, b) => a.y - b.y || a.x - b.x);
  return inReadingOrder.map(({ id, h }, index) => ({ i: id, x: 0, y: index * 40, w: COLUMNS, h }));
}

export function PanelGrid({ panels, variables, editing }: PanelGridProps): ReactNode {
  const holder = useRef<HTMLDivElement>(null);
  const { width } = useSize(holder);
  const { from, to } = useSelection();

  const isStacked = width < MIN_GRID_PX;
  const isMovable = !!editing && !editing.isSaving && !isStacked;

  function place(layout: Layout): void {
    const places = new Map(layout.map(({ i, x, y, w, h }) => [i, { x, y, w, h }]));
    editing?.onChange(panels.map((panel) => ({ ...panel, ...places.get(panel.id) })));
  }

  function actionsOf(panel: Panel): ReactNode {
    if (!editing) {
      const changes = {
        ...selectionLink({ query: queryOf(panel, variables), from, to, ...narrowingOf(panel) }),
        split: panel.splitBy,
        by: panel.by,
        invert: panel.invert ? '1' : undefined,
      };
      return (
        <Link
          to="/explore"
          changes={changes}
          className="button icon quiet on-hover"
          aria-label="Open on the service's page"
          title="Open on the service's page"
        >
          <Flame />
        </Link>
      );
    }
    return (
      <div className="actions" {...SINGLE_CLICKS}>
        <IconButton
          icon={Pencil}
          label="Edit the panel"
          className="quiet"
          disabled={editing.isSaving}
          onClick={() => editing.onOpen(panel)}
        />
        <IconButton
          icon={X}
          label="Remove the panel"
          className="quiet"
          onClick={() => editing.onChange(panels.filter((other) => other !== panel))}
        />
      </div>
    );
  }

  return (
    <>
      <WarningsOf holder={holder} />
      <div ref={holder} className={editing ? 'panels editing' : 'panels'}>
        {width > 0 && (
          <GridLayout
            width={width}
            gridConfig={GRID}
            layout={layoutOf(panels, isStacked)}
            dragConfig={{ enabled: isMovable, handle: '.card > header', cancel: 'button' }}
            resizeConfig={{ enabled: isMovable }}
            onDragStop={place}
            onResizeStop={place}
          >
            {panels.map((panel) => (
              <div key={panel.id}>
                <Card title={panel.title} actions={actionsOf(panel)} className={`panel-${panel.kind}`}>
                  <PanelContent panel={panel} variables={variables} />
                </Card>
              </div>
            ))}
          </GridLayout>
        )}
      </div>
    </>
  );
}
