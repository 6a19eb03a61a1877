import { Maximize2, Minimize2 } from 'lucide-react';
import { type ReactNode, useCallback, useEffect, useRef } from 'react';
import { GROUPING_WORDS } from '../../../profile/grouping.ts';
import { classTag } from '../../../profile/model.ts';
import { labelTag } from '../../../profile/tags.ts';
import type { Grouping } from '../../../services/query/api/common.ts';
import { Card } from '../../components/card.tsx';
import { Chip, IconButton, SearchBox, Segmented } from '../../components/controls.tsx';
import type { FunctionRow } from '../../components/function-rows.tsx';
import { FunctionTable, GroupingSelect, useGrouping } from '../../components/function-table.tsx';
import { FlameGraph } from '../../flame/flame-graph.tsx';
import type { FrameAction } from '../../flame/flame-view.tsx';
import { change, useParameter } from '../../lib/location.ts';
import { escapePattern, withLabel } from '../../lib/query-text.ts';
import { changeSelection, reshape, type Selection, useSelection } from '../../lib/use-selection.ts';
import { GraphOptions, KeyHelp } from './graph-options.tsx';

function TableCard({ selection }: { selection: Selection }): ReactNode {
  const by = useGrouping();
  const search = useParameter('search');
  const picked = useParameter('fn');
  const { query } = useSelection();
  const onPick = useCallback(
    (row: FunctionRow, grouping: Grouping) => {
      const name = grouping === 'class' ? classTag(row.name).name : (row.function ?? row.name);
      if (grouping === 'pool') reshape({ pool: row.name, by: undefined });
      else if (labelTag(grouping)) {
        const value = row.kind === 'marker' ? '' : row.name;
        changeSelection({ q: withLabel(query, grouping, value), by: undefined, zoom: undefined, fn: undefined });
      } else if (grouping === 'package') change({ search: `${row.name}.`, by: undefined, fn: undefined });
      else change({ fn: name === picked ? undefined : name });
    },
    [picked, query],
  );
  return (
    <Card title={GROUPING_WORDS[by].many} actions={<GroupingSelect query={selection.query} />}>
      <FunctionTable
        selection={selection}
        by={by}
        search={by === 'pool' || by === 'activity' || labelTag(by) ? '' : search}
        picked={picked}
        isShareOfWhole={useParameter('share') === 'whole'}
        onPick={onPick}
      />
    </Card>
  );
}

/** The flame graph and the table of the page's selection, linked to each other. */
export function StacksView({ selection }: { selection: Selection }): ReactNode {
  const { hide } = selection;
  const invert = useParameter('invert');
  const fold = useParameter('fold');
  const isMaximised = !!useParameter('max');
  const searchBox = useRef<HTMLInputElement>(null);
  const holder = useRef<HTMLDivElement>(null);

  useEffect(() => {
    function onKeyDown(event: KeyboardEvent): void {
      const isTyping = (event.target as Element).closest('input, select, textarea');
      if (event.ctrlKey || event.metaKey || event.altKey || isTyping) return;
      if (event.key === '/') searchBox.current?.select();
      else if (event.key === 'i') reshape({ invert: invert ? undefined : '1' });
      else if (event.key === 'r') reshape({ fold: fold ? undefined : '1' });
      else return;
      event.preventDefault();
    }
    addEventListener('keydown', onKeyDown);
    return () => removeEventListener('keydown', onKeyDown);
  }, [invert, fold]);

  const actions: FrameAction[] = [
    { title: 'Focus', key: 'f', run: (name) => reshape({ focus: name }) },
    { title: 'Hide', key: 'h', run: (name) => reshape({ hide: `${hide ? `${hide}|` : ''}^${escapePattern(name)}$` }) },
  ];
  const graph = {
    ...selection,
    invert: !!invert,
    foldRecursion: !!fold,
    threads: useParameter('threads') !== '0',
    maxNodes: Number(useParameter('nodes')) || undefined,
  };

  return (
    <div ref={holder} className={isMaximised ? 'stacks fill maximised' : 'stacks fill'}>
      <Card
        title="Flame graph"
        className="graph-card"
        actions={
          <>
            <SearchBox
              ref={searchBox}
              parameter="search"
              replaces="fn"
              label="Search frames"
              onKeyDown={(event) =>
                event.key === 'Enter' && holder.current?.querySelector<HTMLElement>('.flame-scroller')?.focus()
              }
            />
            <Segmented
              label="Direction"
              value={invert}
              options={[
                ['', 'Top down'],
                ['1', 'Inverted'],
              ]}
              onChange={(choice) => reshape({ invert: choice })}
            />
            <GraphOptions />
            <KeyHelp />
            <IconButton
              icon={isMaximised ? Minimize2 : Maximize2}
              label={isMaximised ? 'Restore the page' : 'Maximise the graph'}
              className="quiet"
              onClick={() => change({ max: isMaximised ? undefined : '1' })}
            />
          </>
        }
      >
        {fold && (
          <div className="chips">
            <Chip label="Recursion" value="folded" onRemove={() => reshape({ fold: undefined })} />
          </div>
        )}
        <FlameGraph
          parameters={graph}
          zoomParameter="zoom"
          colorBy={useParameter('color') === 'kind' ? 'kind' : 'package'}
          search={useParameter('search')}
          picked={useParameter('fn')}
          isShareOfWhole={useParameter('share') === 'whole'}
          actions={actions}
        />
      </Card>
      {!isMaximised && <TableCard selection={selection} />}
    </div>
  );
}
