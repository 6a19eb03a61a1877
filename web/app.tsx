import { Moon, Sun } from 'lucide-react';
import { Component, type ReactNode, useLayoutEffect } from 'react';
import { Route, Switch } from 'wouter';
import { SignedIn, SignOut } from './access/sign-in.tsx';
import { IconButton } from './components/controls.tsx';
import { Link, Tabs } from './components/link.tsx';
import { RangePicker } from './components/range-picker.tsx';
import { Empty, Failure, Loaded } from './components/states.tsx';
import { DashboardsPage } from './dashboards/dashboards-page.tsx';
import { FileImport } from './import/file-import.tsx';
import { startAfresh, useApi } from './lib/api.ts';
import { type Changes, NOT_NARROWED, usePath } from './lib/location.ts';
import { setTheme, useTheme } from './lib/theme.ts';
import { useSelection } from './lib/use-selection.ts';
import { AgentsPage } from './pages/agents/agents-page.tsx';
import { ControlPage } from './pages/control/control-page.tsx';
import { StopBanner } from './pages/control/stop-banner.tsx';
import { FindingsPage } from './pages/findings-page.tsx';
import { FleetPage } from './pages/fleet-page.tsx';
import { NotificationsPage } from './pages/notifications-page.tsx';
import { ServicePage } from './pages/service/service-page.tsx';
import { VIEWS } from './pages/service/views.ts';
import { Welcome } from './pages/welcome.tsx';

const ADMINISTRATION = [
  { path: '/agents', tab: 'Agents', content: AgentsPage },
  { path: '/control', tab: 'Control', content: ControlPage },
  { path: '/notifications', tab: 'Notifications', content: NotificationsPage },
];

/** An entry of the top bar. */
interface Place {
  title: string;
  /** The first segments of its pages' paths. Its link leads to the first. */
  paths: string[];
  changes?: Changes;
  hasRange?: boolean;
}

const WHOLE_FLEET = { ...NOT_NARROWED, q: undefined };
const PLACES: Place[] = [
  { title: 'Fleet', paths: ['/'], changes: WHOLE_FLEET, hasRange: true },
  { title: 'Service', paths: VIEWS.map(({ path }) => path), hasRange: true },
  { title: 'Findings', paths: ['/findings'], changes: NOT_NARROWED },
  { title: 'Dashboards', paths: ['/dashboards'], changes: NOT_NARROWED },
  { title: 'Admin', paths: ADMINISTRATION.map(({ path }) => path), changes: NOT_NARROWED },
];

class PageBoundary extends Component<{ path: string; children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(cause: Error): { error: Error } {
    return { error: new Error(`This page failed to draw: ${cause.message}`) };
  }

  override componentDidUpdate({ path }: { path: string }): void {
    if (this.state.error && path !== this.props.path) this.setState({ error: undefined });
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <Failure error={error} onRetry={() => location.reload()} /> : this.props.children;
  }
}

function OnceProfiled({ children }: { children: ReactNode }): ReactNode {
  const types = useApi('types', {});
  if (!types.data) return <Loaded result={types}>{() => null}</Loaded>;
  return types.data.types.length === 0 ? <Welcome /> : children;
}

function Pages({ section }: { section: string }): ReactNode {
  const view = VIEWS.find(({ path }) => path === section);
  return (
    <Switch>
      <Route path="/">
        <OnceProfiled>
          <FleetPage />
        </OnceProfiled>
      </Route>
      <Route path="/findings">
        <OnceProfiled>
          <FindingsPage />
        </OnceProfiled>
      </Route>
      <Route path="/dashboards/:id?" component={DashboardsPage} />
      {/* One route for all views keeps the timeline in place as they change. */}
      {view && (
        <Route>
          <OnceProfiled>
            <ServicePage view={view} />
          </OnceProfiled>
        </Route>
      )}
      {ADMINISTRATION.map((page) => (
        <Route key={page.path} path={page.path}>
          <Tabs label="Administration" tabs={ADMINISTRATION} />
          <page.content />
        </Route>
      ))}
      <Route>
        <Empty title="There is no such page">Choose one from the bar above.</Empty>
      </Route>
    </Switch>
  );
}

function Shell(): ReactNode {
  const path = usePath();
  const section = `/${path.split('/')[1]}`;
  const place = PLACES.find(({ paths }) => paths.includes(section));
  const selection = useSelection();
  const page = VIEWS.some((view) => view.path === section) ? place : path;
  // A layout effect runs before the page's requests start.
  useLayoutEffect(startAfresh, [page, selection]);
  const otherTheme = useTheme() === 'dark' ? 'light' : 'dark';
  return (
    <>
      <header className="top-bar">
        <Link to="/" changes={WHOLE_FLEET} className="brand" aria-label="Fleetflame">
          <img src="/logo.svg" alt="" /> <span className="brand-name">Fleetflame</span>
        </Link>
        <nav className="places" aria-label="Pages">
          {PLACES.map(({ title, paths, changes }) => (
            <Link
              key={title}
              to={paths[0]}
              changes={changes}
              aria-current={title === place?.title ? 'page' : undefined}
            >
              {title}
            </Link>
          ))}
        </nav>
        {place?.hasRange && <RangePicker />}
        <FileImport />
        <IconButton
          icon={otherTheme === 'dark' ? Moon : Sun}
          label={`Use the ${otherTheme} theme`}
          className="quiet"
          onClick={() => setTheme(otherTheme)}
        />
        <SignOut />
      </header>
      <StopBanner />
      <main>
        <PageBoundary key={place?.title} path={path}>
          <Pages section={section} />
        </PageBoundary>
      </main>
    </>
  );
}

export function App(): ReactNode {
  return (
    <SignedIn>
      <Shell />
    </SignedIn>
  );
}
