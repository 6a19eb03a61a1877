import { type KeyboardEvent, type ReactNode, useMemo, useState } from 'react';
import { isTag } from '../../profile/model.ts';
import { FunctionName } from '../components/cells.tsx';
import { Link } from '../components/link.tsx';
import { Empty, Loaded, NoSamples, Trust, Warning } from '../components/states.tsx';
import { copyText } from '../lib/clipboard.ts';
import { formatShare, formatWeight } from '../lib/format.ts';
import { change, useParameter } from '../lib/location.ts';
import type { Selection } from '../lib/selection.ts';
import { typeOf } from '../lib/selector.ts';
import { type Theme, useTheme } from '../lib/theme.ts';
import { type ColorBy, type ColorGroup, colorGroups } from './colors.ts';
import { FlameCanvas } from './flame-canvas.tsx';
import { FrameDetail } from './frame-detail.tsx';
import { Legend } from './legend.tsx';
import { MatchedShare } from './matched-share.tsx';
import { type FlameTree, findMatches } from './tree.ts';
import { type FlameParameters, useFlameTree } from './use-flame-tree.ts';
import { walk } from './walk.ts';
import { followKey, zoomKeyOf } from './zoom-key.ts';

/** Something to do with the current function, offered as a button and as a key. */
export interface FrameAction {
  title: string;
  key: string;
  run(name: string): void;
}

/** Colours and describes a tree's frames by something other than the frames themselves. */
export interface Overlay {
  groupOf(node: number): ColorGroup;
  describe(node: number): ReactNode;
  legend: ReactNode;
  /** A frame to scroll into view, if any. */
  openAt?: number;
}

interface FlameGraphProps {
  parameters: Selection & FlameParameters;
  /** The parameter of the URL that holds the zoom. */
  zoomParameter: string;
  colorBy?: ColorBy;
  search?: string;
  /** A function to mark wherever it occurs. */
  picked?: string;
  /** Whether shares are of the whole selection, and not of what a pool or a focus leaves. */
  isShareOfWhole?: boolean;
  actions?: FrameAction[];
  overlayOf?(tree: FlameTree, theme: Theme): Overlay;
}

function FlameView(props: FlameGraphProps & { tree: FlameTree; isRefining: boolean }): ReactNode {
  const { tree, parameters, zoomParameter, colorBy = 'package', search, picked, actions = [], overlayOf } = props;
  const theme = useTheme();
  const zoomKey = useParameter(zoomParameter);
  const { node: zoomed, isFound } = useMemo(() => followKey(tree, zoomKey), [tree, zoomKey]);
  // Kept as a key, so that the cursor stays on its frame when a refresh numbers the nodes anew.
  const [moved, setMoved] = useState<{ zoomKey: string; key: string }>();
  const cursor = useMemo(
    () => (moved?.zoomKey === zoomKey ? followKey(tree, moved.key).node : zoomed),
    [tree, moved, zoomKey, zoomed],
  );
  const overlay = useMemo(() => overlayOf?.(tree, theme), [overlayOf, tree, theme]);
  const groupOf = useMemo(() => overlay?.groupOf ?? colorGroups(tree, colorBy, theme), [overlay, tree, colorBy, theme]);
  const matches = useMemo(() => {
    if (picked)
      return findMatches(
        tree,
        tree.answer.names.map((name) => name === picked),
      );
    return search ? findMatches(tree, tree.namesContaining(search)) : undefined;
  }, [tree, search, picked]);
  const shareBase = props.isShareOfWhole ? tree.answer.selectionTotal : tree.answer.total;
  const current = picked || (cursor > 0 && !isTag(tree.kind(cursor)) ? tree.name(cursor) : undefined);

  function zoomTo(node: number): void {
    setMoved(undefined);
    change({ [zoomParameter]: zoomKeyOf(tree, node), fn: undefined });
  }

  function stepThroughMatches(step: 1 | -1): void {
    const widestFirst = matches?.outermost.toSorted((a, b) => tree.total[b] - tree.total[a]) ?? [];
    const index = widestFirst.indexOf(zoomed);
    const next = widestFirst.at(index < 0 ? 0 : (index + step) % widestFirst.length);
    if (next !== undefined) change({ [zoomParameter]: zoomKeyOf(tree, next) });
  }

  function onKeyDown(event: KeyboardEvent): void {
    const { key } = event;
    const action = actions.find((candidate) => candidate.key === key);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key.startsWith('Arrow')) setMoved({ zoomKey, key: zoomKeyOf(tree, walk(tree, zoomed, cursor, key)) });
    else if (key === 'Enter') zoomTo(cursor);
    else if (key === 'Backspace') zoomTo(Math.max(0, tree.parent[zoomed]));
    else if (key === 'Escape' || key === '0') zoomTo(0);
    else if (key === 'n' || key === 'N') stepThroughMatches(key === 'n' ? 1 : -1);
    else if (key === 'c') copyText(current ?? tree.name(cursor));
    else if (action && current) action.run(current);
    else return;
    event.preventDefault();
  }

  return (
    <>
      <div className="frame-bar">
        <output className="clip" aria-label="Current frame">
          {picked ? (
            <FunctionName name={picked} kind={tree.answer.kinds[tree.answer.names.indexOf(picked)] ?? 'unknown'} />
          ) : (
            <>
              <span className="muted">
                {formatShare(tree.total[cursor], shareBase)} · {formatWeight(tree.total[cursor], tree.answer.unit)}
              </span>{' '}
              <FunctionName name={tree.name(cursor)} kind={tree.kind(cursor)} />
            </>
          )}
        </output>
        {search && (
          <MatchedShare
            parameters={parameters}
            search={search}
            tree={tree}
            weight={picked ? undefined : matches?.weight}
            shareBase={shareBase}
          />
        )}
        {current && (
          <>
            <Link
              to="/function"
              changes={{
                q: parameters.query,
                ...(overlay && { from: parameters.from, to: parameters.to }),
                name: current,
              }}
              className="button small"
            >
              Lines and callers
            </Link>
            {actions.map(({ title, key, run }) => (
              <button key={key} type="button" className="small" title={`Key: ${key}`} onClick={() => run(current)}>
                {title}
              </button>
            ))}
          </>
        )}
        {(zoomKey || picked) && (
          <button type="button" className="small" title="Key: Escape" onClick={() => zoomTo(0)}>
            Reset
          </button>
        )}
      </div>
      {!isFound && !props.isRefining && (
        <Warning>The frame that was zoomed to has no samples here. This is its nearest caller.</Warning>
      )}
      <FlameCanvas
        {...{ tree, zoomed, matches, groupOf, cursor, onKeyDown }}
        openRow={overlay?.openAt && tree.depth[overlay.openAt]}
        sought={picked || search || ''}
        onZoom={zoomTo}
        describe={(node) =>
          overlay?.describe(node) ?? (
            <FrameDetail {...{ tree, node, zoomed, shareBase }} type={typeOf(parameters.query)} />
          )
        }
      />
      <Trust basis={tree.answer} share={tree.answer.total / tree.answer.selectionTotal}>
        {overlay?.legend ?? <Legend {...{ tree, zoomed, groupOf }} />}
      </Trust>
    </>
  );
}

export function FlameGraph(props: FlameGraphProps): ReactNode {
  const { whole, shown, isRefining, detailError } = useFlameTree(props.parameters, useParameter(props.zoomParameter));
  return (
    <Loaded result={whole}>
      {({ answer }) =>
        shown && answer.total > 0 ? (
          <>
            {detailError && <Warning>Finer detail did not load. {detailError.message}</Warning>}
            <FlameView {...props} tree={shown} isRefining={isRefining || whole.isPlaceholderData} />
          </>
        ) : (
          <>
            {answer.selectionTotal > 0 ? (
              <Empty title="No stack passes the filters">Remove the focus, the thread pool or the hidden frames.</Empty>
            ) : (
              <NoSamples />
            )}
            <Trust basis={answer} />
          </>
        )
      }
    </Loaded>
  );
}
