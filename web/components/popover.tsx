import {
  autoUpdate,
  FloatingFocusManager,
  FloatingPortal,
  flip,
  offset,
  shift,
  size,
  useClick,
  useDismiss,
  useFloating,
  useInteractions,
  useRole,
} from '@floating-ui/react';
import { type ReactNode, useLayoutEffect, useState } from 'react';

const MARGIN_PX = 8;

/** A modal dialog covers all that is outside it. */
function topLayer(): HTMLElement {
  return document.querySelector<HTMLElement>('dialog[open]') ?? document.body;
}

interface PopoverProps {
  label: string;
  button: ReactNode;
  className?: string;
  children(close: () => void): ReactNode;
}

/** A button with a panel under it, which Escape or a click elsewhere closes. */
export function Popover({ label, button, className, children }: PopoverProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const { refs, floatingStyles, context } = useFloating({
    open: isOpen,
    onOpenChange(open) {
      // A field applies its text when it loses the focus, which it does not do by being removed.
      if (!open && refs.floating.current?.contains(document.activeElement)) refs.floating.current.focus();
      setOpen(open);
    },
    placement: 'bottom-end',
    strategy: 'fixed',
    whileElementsMounted: autoUpdate,
    middleware: [
      offset(4),
      flip(),
      shift({ padding: MARGIN_PX }),
      size({
        padding: MARGIN_PX,
        apply({ availableHeight, elements }) {
          elements.floating.style.maxHeight = `${availableHeight}px`;
        },
      }),
    ],
  });
  const { getReferenceProps, getFloatingProps } = useInteractions([
    useClick(context),
    useDismiss(context),
    useRole(context),
  ]);
  return (
    <>
      <button
        ref={refs.setReference}
        type="button"
        className={className}
        aria-label={label}
        title={label}
        {...getReferenceProps()}
      >
        {button}
      </button>
      {isOpen && (
        <FloatingPortal root={topLayer()}>
          <FloatingFocusManager context={context} modal={false} initialFocus={refs.floating}>
            <div ref={refs.setFloating} className="popover" style={floatingStyles} {...getFloatingProps()}>
              {children(() => setOpen(false))}
            </div>
          </FloatingFocusManager>
        </FloatingPortal>
      )}
    </>
  );
}

const BESIDE_POINTER = [
  offset({ mainAxis: 16, crossAxis: 16 }),
  flip(),
  shift({ padding: MARGIN_PX, crossAxis: true }),
];

/** Follows the pointer, on whichever side has room. */
export function Tooltip({ x, y, children }: { x: number; y: number; children: ReactNode }): ReactNode {
  const { refs, floatingStyles } = useFloating({
    placement: 'right-start',
    strategy: 'fixed',
    middleware: BESIDE_POINTER,
  });
  useLayoutEffect(() => refs.setPositionReference({ getBoundingClientRect: () => new DOMRect(x, y) }), [refs, x, y]);
  return (
    <FloatingPortal root={topLayer()}>
      <div ref={refs.setFloating} role="tooltip" className="tooltip" style={floatingStyles}>
        {children}
      </div>
    </FloatingPortal>
  );
}
