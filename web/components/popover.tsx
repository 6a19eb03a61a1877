import { type ReactNode, useId, useLayoutEffect, useRef, useState } from 'react';
import { createPortal } from 'react-dom';

const MARGIN_PX = 8;

interface PopoverProps {
  label: string;
  button: ReactNode;
  className?: string;
  children(close: () => void): ReactNode;
}

/** A button with a panel under it. The browser closes the panel on Escape or a click elsewhere. */
export function Popover({ label, button, className, children }: PopoverProps): ReactNode {
  const id = useId();
  const panel = useRef<HTMLDivElement>(null);
  const [place, setPlace] = useState<{ top: number; right: number }>();
  const opener = useRef<HTMLButtonElement>(null);
  function toggle(isOpen: boolean): void {
    const box = opener.current?.getBoundingClientRect();
    setPlace(
      isOpen && box ? { top: box.bottom + 4, right: document.documentElement.clientWidth - box.right } : undefined,
    );
  }
  return (
    <>
      <button ref={opener} type="button" className={className} popoverTarget={id} aria-label={label} title={label}>
        {button}
      </button>
      <div
        ref={panel}
        id={id}
        popover="auto"
        className="popover"
        style={place}
        onBeforeToggle={(event) => toggle(event.newState === 'open')}
      >
        {place && children(() => panel.current?.hidePopover())}
      </div>
    </>
  );
}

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
