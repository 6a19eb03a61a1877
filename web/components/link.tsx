import type { ComponentProps, MouseEvent, ReactNode } from 'react';
import { type Changes, navigate, pageHref, useCarriedParameters } from '../lib/location.ts';

interface LinkProps extends Omit<ComponentProps<'a'>, 'href'> {
  to: string;
  changes?: Changes;
}

/** A link to a page of the app, which carries the query and the range along. */
export function Link({ to, changes, ...rest }: LinkProps): ReactNode {
  const href = pageHref(to, useCarriedParameters(), changes);
  function follow(event: MouseEvent): void {
    event.stopPropagation();
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(href);
  }
  return <a href={href} onClick={follow} {...rest} />;
}
