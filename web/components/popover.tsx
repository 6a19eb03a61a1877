import { type ReactNode, useId, useRef, useState } from 'react';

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
