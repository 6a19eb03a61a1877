import { ChevronLeft, ChevronRight } from 'lucide-react';
import { type KeyboardEvent, type ReactNode, useMemo, useState } from 'react';
import { isTag } from '../../profile/model.ts';
import { FunctionName } from '../components/cells.tsx';
import { Trust, Warning } from '../components/states.tsx';
import { copyText } from '../lib/clipboard.ts';
import { formatShare, formatWeight } from '../lib/format.ts';
import { type Theme, useTheme } from '../lib/theme.ts';
import { type ColorBy, type ColorGroup, colorGroups } from './colors.ts';
import { FlameCanvas } from './flame-canvas.tsx';
import type { FlameTree } from './flame-tree.ts';
import { FrameDetail } from './frame-detail.tsx';
import { Legend } from './legend.tsx';
import { findMatches, type Matches, nextMatch } from './matches.ts';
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

export interface FlameOptions {
  colorBy?: ColorBy;
  search?: string;
  /** A function to mark wherever it occurs. */
  picked?: string;
  /** Whether shares are of the whole selection, and not of what a pool or a focus leaves. */
  isShareOfWhole?: boolean;
  actions?: FrameAction[];
  overlayOf?(tree: FlameTree, theme: Theme): Overlay;
}

interface FlameViewProps extends FlameOptions {
  tree: FlameTree;
  type: string;
  zoomKey: string;
  /** `isToMatch` is true for a step through the marked frames, which should stay marked. */
  onZoom(zoomKey: string, isToMatch: boolean): void;
  /** Whether a tree with more detail is on its way. */
  isRefining?: boolean;
  /** Where the current function leads. */
  linksOf?(name: string): ReactNode;
}

/** The weight of the stacks that match. Where the page lacks some nodes, only the server can count it all. */
function matchedText(tree: FlameTree, search: string, found: Matches, shareBase: number): string {
  const counted = tree.asked.search === search ? tree.answer.matched : undefined;
  const weight = counted ?? found.weight;
  const text = `${formatShare(weight, shareBase)} matches · ${formatWeight(weight, tree.answer.unit)}`;
  return counted !== undefined || tree.isComplete(0) ? text : `At least ${text}`;
}

/** A tree that is at hand, with its search, zoom and keys. It asks nothing of a server or of the URL. */
export function FlameView(props: FlameViewProps): ReactNode {
  const { tree, type, zoomKey, onZoom, colorBy = 'package', search, picked, actions = [], overlayOf } = props;
  const { names, kinds, unit, total, selectionTotal } = tree.answer;
  const theme = useTheme();
  const { node: zoomed, isFound } = useMemo(() => followKey(tree, zoomKey), [tree, zoomKey]);
  // Kept as a key, so that the cursor stays on its frame when a refresh numbers the nodes anew.
  const [moved, setMoved] = useState<{ zoomKey: string; key: string }>();
  const cursor = useMemo(
    () => (moved?.zoomKey === zoomKey ? followKey(tree, moved.key).node : zoomed),
    [tree, moved, zoomKey, zoomed],
  );
  const overlay = useMemo(() => overlayOf?.(tree, theme), [overlayOf, tree, theme]);
  const groupOf = useMemo(() => overlay?.groupOf ?? colorGroups(tree, colorBy, theme), [overlay, tree, colorBy, theme]);
  const found = useMemo(() => (search ? findMatches(tree, { search }) : undefined), [tree, search]);
  const matches = useMemo(() => (picked ? findMatches(tree, { name: picked }) : found), [tree, picked, found]);
  const shareBase = props.isShareOfWhole ? selectionTotal : total;
  const current = picked || (cursor > 0 && !isTag(tree.kind(cursor)) ? tree.name(cursor) : undefined);

  function zoomTo(node: number): void {
    setMoved(undefined);
    onZoom(zoomKeyOf(tree, node), false);
  }

  function stepThroughMatches(step: 1 | -1): void {
    const next = matches && nextMatch(tree, matches, zoomed, step);
    if (next !== undefined) onZoom(zoomKeyOf(tree, next), true);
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
        <output aria-label="Current frame">
          {picked ? (
            <FunctionName name={picked} kind={kinds[names.indexOf(picked)] ?? 'unknown'} />
          ) : (
            <>
              <span className="muted">
                {formatShare(tree.total[cursor], shareBase)} · {formatWeight(tree.total[cursor], unit)}
              </span>{' '}
              <FunctionName name={tree.name(cursor)} kind={tree.kind(cursor)} />
            </>
          )}
        </output>
        {search && found && (
          <output className="matched" aria-label="Matched share" title="In the whole graph">
            {matchedText(tree, search, found, shareBase)}
          </output>
        )}
        {matches && matches.within[0] > 0 && (
          <span className="joined">
            {([-1, 1] as const).map((step) => (
              <button
                key={step}
                type="button"
                className="small"
                aria-label={step > 0 ? 'Next match' : 'Previous match'}
                title={step > 0 ? 'Next match. Key: n' : 'Previous match. Key: N'}
                onClick={() => stepThroughMatches(step)}
              >
                {step > 0 ? <ChevronRight /> : <ChevronLeft />}
              </button>
            ))}
          </span>
        )}
        {current && props.linksOf?.(current)}
        {current &&
          actions.map(({ title, key, run }) => (
            <button key={key} type="button" className="small" title={`Key: ${key}`} onClick={() => run(current)}>
              {title}
            </button>
          ))}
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
        tree={tree}
        zoomed={zoomed}
        matches={matches}
        groupOf={groupOf}
        cursor={cursor}
        openAt={overlay?.openAt}
        sought={picked || search || ''}
        onKeyDown={onKeyDown}
        onZoom={zoomTo}
        describe={(node) =>
          overlay?.describe(node) ?? (
            <FrameDetail tree={tree} node={node} zoomed={zoomed} shareBase={shareBase} type={type} />
          )
        }
      />
      <Trust basis={tree.answer} share={total / selectionTotal}>
        {overlay?.legend ?? <Legend tree={tree} zoomed={zoomed} groupOf={groupOf} />}
      </Trust>
    </>
  );
}
