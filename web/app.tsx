import { Moon, Sun } from 'lucide-react';
import { Component, type ComponentType, type ReactNode } from 'react';
import { SignedIn, SignOut } from './access/sign-in.tsx';
import { IconButton } from './components/controls.tsx';
import { Link } from './components/link.tsx';
import { RangePicker } from './components/range-picker.tsx';
import { Empty, Failure, Loaded } from './components/states.tsx';
import { DashboardsPage } from './dashboards/dashboards-page.tsx';
import { FileImport } from './import/file-import.tsx';
import { useApi } from './lib/api.ts';
import { usePath } from './lib/location.ts';
import { setTheme, useTheme } from './lib/theme.ts';
import { AgentsPage } from './pages/agents/agents-page.tsx';
import { CallsPage } from './pages/calls-page.tsx';
import { CodePage } from './pages/code/code-page.tsx';
import { ComparePage } from './pages/compare/compare-page.tsx';
import { ControlPage } from './pages/control/control-page.tsx';
import { StopBanner } from './pages/control/stop-banner.tsx';
import { ExplorePage } from './pages/explore/explore-page.tsx';
import { FindingsPage } from './pages/findings-page.tsx';
import { FunctionPage } from './pages/function/function-page.tsx';
import { OverviewPage } from './pages/overview-page.tsx';
import { ThreadsPage } from './pages/threads-page.tsx';
import { Welcome } from './pages/welcome.tsx';

interface Page {
  path: string;
  content: ComponentType;
  /** Its name in the top bar, if it is there. */
  tab?: string;
  /** Whether it has something to show before the first profile comes. */
  worksEmpty?: boolean;
  hasNoRange?: boolean;
}

const PAGES: Page[] = [
  { path: '/', content: OverviewPage, tab: 'Fleet' },
  { path: '/explore', content: ExplorePage, tab: 'Explore' },
  { path: '/compare', content: ComparePage, tab: 'Compare' },
  { path: '/findings', content: FindingsPage, tab: 'Findings', hasNoRange: true },
  { path: '/function', content: FunctionPage },
  { path: '/threads', content: ThreadsPage, tab: 'Threads' },
  { path: '/calls', content: CallsPage, tab: 'Calls' },
  { path: '/code', content: CodePage, tab: 'Code' },
  { path: '/dashboards', content: DashboardsPage, tab: 'Dashboards', worksEmpty: true },
  { path: '/agents', content: AgentsPage, tab: 'Agents', worksEmpty: true, hasNoRange: true },
  { path: '/control', content: ControlPage, tab: 'Control', worksEmpty: true, hasNoRange: true },
];

class PageBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(cause: Error): { error: Error } {
    return { error: new Error(`This page failed to draw: ${cause.message}`) };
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

function PageContent({ page }: { page: Page | undefined }): ReactNode {
  if (!page) return <Empty title="There is no such page">Choose one from the bar above.</Empty>;
  return page.worksEmpty ? (
    <page.content />
  ) : (
    <OnceProfiled>
      <page.content />
    </OnceProfiled>
  );
}

function Shell(): ReactNode {
  const section = `/${usePath().split('/')[1]}`;
  const page = PAGES.find(({ path }) => path === section);
  const otherTheme = useTheme() === 'dark' ? 'light' : 'dark';
  return (
    <>
      <header className="top-bar">
        <Link to="/" changes={{ q: undefined }} className="brand">
          <img src="/logo.svg" alt="" /> Fleetflame
        </Link>
        <nav aria-label="Pages">
          {PAGES.filter(({ tab }) => tab).map(({ path, tab }) => (
            <Link
              key={path}
              to={path}
              changes={path === '/' ? { q: undefined } : {}}
              aria-current={path === section ? 'page' : undefined}
            >
              {tab}
            </Link>
          ))}
        </nav>
        {!page?.hasNoRange && <RangePicker />}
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
        <PageBoundary key={section}>
          <PageContent page={page} />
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
