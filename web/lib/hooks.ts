import { type RefObject, useEffect, useLayoutEffect, useState } from 'react';
import { printable } from '../../profile/printable.ts';

/** `value`, once it has stopped changing. */
export function useSettled<Value>(value: Value, delayMs = 200): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), delayMs);
    return () => clearTimeout(timer);
  }, [value, delayMs]);
  return settled;
}

export function useSize(ref: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [width, setWidth] = useState(0);
  const [height, setHeight] = useState(0);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = (): void => {
      setWidth(element.clientWidth);
      setHeight(element.clientHeight);
    };
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    return () => observer.disconnect();
  }, [ref]);
  return { width, height };
}

/** Text being edited, which starts afresh whenever `saved` changes. */
export function useDraft(saved: string): [string, (draft: string) => void] {
  const [state, setState] = useState({ saved, draft: saved });
  if (state.saved !== saved) setState({ saved, draft: saved });
  return [state.draft, (draft) => setState({ saved, draft })];
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${printable(title)} · Fleetflame`;
  }, [title]);
}
