import { type KeyboardEvent, type MouseEvent, type ReactNode, useLayoutEffect, useMemo, useRef, useState } from 'react';
import { Tooltip } from '../components/popover.tsx';
import { useSize } from '../lib/hooks.ts';
import { NO_NODE } from './flame-tree.ts';
import { boxOf, LEAST_NODE_PX, paint, ROW_PX, type Scene, visibleNodes } from './paint.ts';

/** Callers left in view above a frame that was zoomed to. */
const CONTEXT_ROWS = 3;

interface FlameCanvasProps extends Omit<Scene, 'widthPx'> {
  /** The frame that the keyboard is on. */
  cursor: number;
  /** What `matches` are for. When it changes, the widest match is scrolled into view. */
  sought: string;
  /** A frame to bring into view whenever the zoom holds it. */
  openAt?: number;
  describe(node: number): ReactNode;
  onZoom(node: number): void;
  onKeyDown(event: KeyboardEvent): void;
}

/** Draws the rows that are scrolled into view. Outlines are elements over the canvas, so hovering paints nothing. */
export function FlameCanvas(props: FlameCanvasProps): ReactNode {
  const { tree, zoomed, matches, groupOf, cursor, sought, openAt = 0, describe, onZoom, onKeyDown } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(scroller);
  const [scrollPx, setScrollPx] = useState(0);
  const [pointer, setPointer] = useState<{ x: number; y: number }>();
  const scene = useMemo(
    () => ({ tree, zoomed, matches, groupOf, widthPx: width }),
    [tree, zoomed, matches, groupOf, width],
  );
  const nodes = useMemo(() => visibleNodes(scene), [scene]);
  const rows = useMemo(() => nodes.reduce((most, node) => Math.max(most, tree.depth[node] + 2), 0), [nodes, tree]);
  const zoomedRow = tree.depth[zoomed];
  const cursorRow = tree.depth[cursor];

  useLayoutEffect(() => {
    const element = scroller.current as HTMLElement;
    element.scrollTop = (zoomedRow - CONTEXT_ROWS) * ROW_PX;
    setScrollPx(element.scrollTop);
  }, [zoomedRow]);

  useLayoutEffect(() => {
    const element = scroller.current as HTMLElement;
    const least = (cursorRow + 2) * ROW_PX - element.clientHeight;
    element.scrollTop = Math.min(cursorRow * ROW_PX, Math.max(least, element.scrollTop));
  }, [cursorRow]);

  const isLaidOut = height > 0;
  const openRow = tree.contains(zoomed, openAt) ? tree.depth[openAt] : 0;
  useLayoutEffect(() => {
    if (!openRow || !isLaidOut) return;
    const element = scroller.current as HTMLElement;
    element.scrollTop = openRow * ROW_PX - element.clientHeight * 0.6;
    setScrollPx(element.scrollTop);
  }, [openRow, isLaidOut, zoomedRow]);

  const lastSought = useRef('');
  useLayoutEffect(() => {
    if (sought === lastSought.current || height === 0) return;
    const element = scroller.current as HTMLElement;
    const inView = matches?.stops.filter((node) => tree.contains(zoomed, node)) ?? [];
    // Matches in undrawn detail come a moment later.
    lastSought.current = inView.length > 0 ? sought : '';
    if (inView.length === 0) return;
    // A match that is too fine to draw is marked under its last caller that shows.
    const shown = tree.path(tree.widest(inView)).findLast((node) => boxOf(scene, node).width >= LEAST_NODE_PX) ?? 0;
    const top = tree.depth[shown] * ROW_PX;
    if (top < element.scrollTop || top + 2 * ROW_PX > element.scrollTop + height) element.scrollTop = top - height / 2;
    setScrollPx(element.scrollTop);
  }, [sought, scene, matches, tree, zoomed, height]);

  useLayoutEffect(() => {
    if (canvas.current && width > 0) paint(canvas.current, scene, nodes, scrollPx, height);
  }, [scene, nodes, scrollPx, width, height]);

  function nodeAt(x: number, y: number): number {
    const box = (scroller.current as HTMLElement).getBoundingClientRect();
    if (x - box.left >= width) return NO_NODE;
    const offset = tree.offset[zoomed] + ((x - box.left) / width) * tree.total[zoomed];
    return tree.nodeAt(zoomed, Math.max(0, Math.floor((y - box.top + scrollPx) / ROW_PX)), offset);
  }

  function zoomAt(event: MouseEvent): void {
    const node = nodeAt(event.clientX, event.clientY);
    setPointer(undefined);
    if (node !== NO_NODE) onZoom(node);
  }

  const hovered = pointer ? nodeAt(pointer.x, pointer.y) : NO_NODE;
  return (
    <div className="flame">
      <div
        ref={scroller}
        className={hovered === NO_NODE ? 'flame-scroller' : 'flame-scroller pointing'}
        role="application"
        aria-label="Flame graph frames. Arrow keys move, Enter zooms."
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the graph is worked by keyboard
        tabIndex={0}
        onScroll={(event) => setScrollPx(event.currentTarget.scrollTop)}
        onMouseMove={(event) => setPointer({ x: event.clientX, y: event.clientY })}
        onMouseLeave={() => setPointer(undefined)}
        onClick={zoomAt}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: Math.max(height, rows * ROW_PX) }}>
          <canvas ref={canvas} style={{ width, height }} />
          <div className="outline cursor" style={boxOf(scene, cursor)} />
          {hovered !== NO_NODE && <div className="outline" style={boxOf(scene, hovered)} />}
        </div>
      </div>
      {pointer && hovered !== NO_NODE && <Tooltip {...pointer}>{describe(hovered)}</Tooltip>}
    </div>
  );
}
