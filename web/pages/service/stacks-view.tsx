import { Maximize2, Minimize2 } from 'lucide-react';
import { type ReactNode, useCallback, useEffect, useRef } from 'react';
import { Card } from '../../components/card.tsx';
import { Chip, IconButton, SearchBox, Segmented } from '../../components/controls.tsx';
import { FunctionTable } from '../../components/function-table.tsx';
import { FlameGraph, type FrameAction } from '../../flame/flame-graph.tsx';
import { type Changes, change, useParameters } from '../../lib/location.ts';
import type { Selection } from '../../lib/selection.ts';
import { escapePattern } from '../../lib/selector.ts';
import { GraphOptions, KeyHelp } from './graph-options.tsx';

/** Changes the graph's shape, which leaves its zoom without a meaning. */
function reshape(changes: Changes): void {
  change({ ...changes, zoom: undefined, fn: undefined });
}

/** The flame graph and the function table of the page's selection, linked to each other. */
export function StacksView({ selection }: { selection: Selection }): ReactNode {
  const parameters = useParameters();
  const value = (name: string): string => parameters.get(name) ?? '';
  const [pool, hide, focus, search, picked, invert, fold] = [
    'pool',
    'hide',
    'focus',
    'search',
    'fn',
    'invert',
    'fold',
  ].map(value);
  const isMaximised = !!value('max');
  const isShareOfWhole = !!pool && value('share') === 'whole';
  const onPick = useCallback((name: string) => change({ fn: name === picked ? undefined : name }), [picked]);
  const searchBox = useRef<HTMLInputElement>(null);
  const holder = useRef<HTMLDivElement>(null);

  useEffect(() => {
    function onKeyDown(event: KeyboardEvent): void {
      if (event.ctrlKey || event.metaKey || event.altKey || (event.target as Element).closest('input, select')) return;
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
    { title: 'Hide', key: 'h', run: (name) => reshape({ hide: `${hide && `${hide}|`}^${escapePattern(name)}$` }) },
  ];
  const graph = {
    ...selection,
    pool,
    hide,
    focus,
    invert: !!invert,
    foldRecursion: !!fold,
    threads: value('threads') !== '0',
    maxNodes: Number(value('nodes')) || undefined,
  };

  return (
    <div ref={holder} className={isMaximised ? 'stacks fill maximised' : 'stacks fill'}>
      <Card
        title="Flame graph"
        actions={
          <>
            <SearchBox
              ref={searchBox}
              parameter="search"
              label="Search frames"
              onInput={() => picked && change({ fn: undefined }, { replace: true })}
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
        {(focus || hide || fold) && (
          <div className="chips">
            {focus && <Chip label="Focus" value={focus} onRemove={() => reshape({ focus: undefined })} />}
            {hide && <Chip label="Hidden" value={hide} onRemove={() => reshape({ hide: undefined })} />}
            {fold && <Chip label="Recursion" value="folded" onRemove={() => reshape({ fold: undefined })} />}
          </div>
        )}
        <FlameGraph
          parameters={graph}
          zoomParameter="zoom"
          colorBy={value('color') === 'kind' ? 'kind' : 'package'}
          {...{ search, picked, isShareOfWhole, actions }}
        />
      </Card>
      {!isMaximised && (
        <Card
          title="Functions"
          note={
            focus || hide || value('zoom')
              ? 'of all stacks, whatever the graph shows'
              : 'click one to mark it in the graph'
          }
        >
          <FunctionTable {...{ selection, pool, search, picked, isShareOfWhole, onPick }} />
        </Card>
      )}
    </div>
  );
}
