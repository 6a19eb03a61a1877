import type { ComponentProps, MouseEvent, ReactNode } from 'react';
import { Link as RouterLink } from 'wouter';
import { type Changes, NOT_NARROWED, navigate, pageHref, useCarriedParameters, usePath } from '../lib/location.ts';

interface LinkProps extends Omit<ComponentProps<'a'>, 'href'> {
  to: string;
  changes?: Changes;
}

/** A link to a page of the app, which carries the selection along. */
export function Link({ to, changes, ...rest }: LinkProps): ReactNode {
  const href = pageHref(to, useCarriedParameters(), changes);
  function follow(event: MouseEvent): void {
    event.stopPropagation();
    event.preventDefault();
    navigate(href);
  }
  return (
    <RouterLink asChild href={href} onClick={follow}>
      <a href={href} {...rest} />
    </RouterLink>
  );
}

/** A link that the API gave, as a path with its parameters. It names its own selection. */
export function PathLink({ path, children }: { path: string; children: ReactNode }): ReactNode {
  const { pathname, searchParams } = new URL(path, location.href);
  return (
    <Link to={pathname} changes={{ ...NOT_NARROWED, ...Object.fromEntries(searchParams) }}>
      {children}
    </Link>
  );
}

interface Tab {
  path: string;
  tab: string;
  changes?: Changes;
}

/** Links to the parts of one place. */
export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }): ReactNode {
  const current = usePath();
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ path, tab, changes }) => (
        <Link key={path} to={path} changes={changes} aria-current={path === current ? 'page' : undefined}>
          {tab}
        </Link>
      ))}
    </nav>
  );
}
