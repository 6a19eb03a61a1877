import { type ReactNode, useLayoutEffect, useRef } from 'react';
import { createPortal } from 'react-dom';

const MARGIN_PX = 8;

/** Follows the pointer, on whichever side has room. */
export function Tooltip({ x, y, children }: { x: number; y: number; children: ReactNode }): ReactNode {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = ref.current as HTMLDivElement;
    const beside = (at: number, size: number, room: number): number =>
      Math.max(MARGIN_PX, at + size + 3 * MARGIN_PX > room ? at - size - 2 * MARGIN_PX : at + 2 * MARGIN_PX);
    const left = beside(x, element.offsetWidth, innerWidth);
    element.style.translate = `${Math.round(left)}px ${Math.round(beside(y, element.offsetHeight, innerHeight))}px`;
  });
  return createPortal(
    <div ref={ref} role="tooltip" className="tooltip">
      {children}
    </div>,
    document.querySelector('dialog[open]') ?? document.body,
  );
}
