import type { ElementType, Key, ReactElement } from 'react';
import * as react from 'react/jsx-runtime';
import { printable } from '../../profile/printable.ts';

// All JSX is compiled against this module, so no page can show a name whose marks of direction reorder its text.
// Links, keys and the values of fields keep the name as it is.

export { Fragment } from 'react/jsx-runtime';

interface Props {
  children?: unknown;
  title?: unknown;
}

function shown(content: unknown): unknown {
  if (typeof content === 'string') return content.replace(/[^\t\r\n]+/g, printable);
  return Array.isArray(content) ? content.map(shown) : content;
}

function withShownText(create: typeof react.jsx) {
  return (type: ElementType, props: Props, key?: Key): ReactElement => {
    if (typeof type !== 'string' && type !== react.Fragment) return create(type, props, key);
    if (props.children) props.children = shown(props.children);
    if (props.title) props.title = shown(props.title);
    return create(type, props, key);
  };
}

export const jsx = withShownText(react.jsx);
export const jsxs = withShownText(react.jsxs);
/** What Vite's development server calls. */
export function jsxDEV(
  type: ElementType,
  props: Props,
  key: Key | undefined,
  hasStaticChildren: boolean,
): ReactElement {
  return (hasStaticChildren ? jsxs : jsx)(type, props, key);
}
