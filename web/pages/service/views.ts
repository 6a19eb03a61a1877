import type { ComponentType } from 'react';
import type { Selection } from '../../lib/use-selection.ts';
import { BY_POOL } from '../../timeline/timeline-series.ts';
import { CodeView } from '../code/code-view.tsx';
import { CompareView } from '../compare/compare-view.tsx';
import { EndpointsView } from '../endpoints/endpoints-view.tsx';
import { ExplainView } from '../explain/explain-view.tsx';
import { FunctionView } from '../function/function-view.tsx';
import { MemoryCharts } from '../memory/memory-charts.tsx';
import { MEMORY_TYPES, MemoryView } from '../memory/memory-view.tsx';
import { CallsView } from './calls-view.tsx';
import { StacksView } from './stacks-view.tsx';
import { ThreadsView } from './threads-view.tsx';

/** One way to look at the selection of a service's page. */
export interface View {
  path: string;
  tab: string;
  content: ComponentType<{ selection: Selection }>;
  /** The profile types that it can show. For a query of any other, it shows the first. */
  onlyTypes?: string[];
  /** What stands above the tabs, in place of the timeline. */
  overview?: ComponentType<{ selection: Selection }>;
  /** It takes the query as it is written, idle time and all. */
  countsIdle?: boolean;
  /** How the page's timeline is split while the URL does not say. */
  usualSplit?: string;
  /** The parameter of the URL that names a function for the timeline to follow. */
  functionParameter?: string;
}

export const VIEWS: View[] = [
  { path: '/explore', tab: 'Flame graph', content: StacksView },
  { path: '/function', tab: 'Lines and callers', content: FunctionView, functionParameter: 'name' },
  { path: '/endpoints', tab: 'Endpoints', content: EndpointsView },
  { path: '/threads', tab: 'Threads', content: ThreadsView, usualSplit: BY_POOL },
  { path: '/memory', tab: 'Memory', content: MemoryView, onlyTypes: MEMORY_TYPES, overview: MemoryCharts },
  { path: '/calls', tab: 'Calls', content: CallsView, onlyTypes: ['calls'] },
  { path: '/compare', tab: 'Compare', content: CompareView, countsIdle: true },
  { path: '/explain', tab: 'Explain', content: ExplainView, countsIdle: true },
  { path: '/code', tab: 'Libraries', content: CodeView },
];
