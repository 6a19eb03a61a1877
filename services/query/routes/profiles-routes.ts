import { READ } from '../../../runtime/access/needs.ts';
import { listTypes } from '../../../store/catalog.ts';
import { CallsAnswer, CallsQuery } from '../api/calls-schema.ts';
import { LabelsAnswer, LabelsQuery, ServicesAnswer, TypesAnswer } from '../api/catalog-schema.ts';
import { CodeAnswer, CodeQuery, SightingsAnswer, SightingsQuery } from '../api/code-schema.ts';
import { type Narrowing, SelectionQuery } from '../api/common.ts';
import { DiffAnswer, DiffQuery } from '../api/diff-schema.ts';
import { FlameGraphAnswer, FlameGraphQuery } from '../api/flamegraph-schema.ts';
import {
  FunctionAnswer,
  FunctionQuery,
  FunctionsAnswer,
  FunctionsQuery,
  LinesAnswer,
} from '../api/functions-schema.ts';
import { GrowthAnswer, GrowthQuery } from '../api/growth-schema.ts';
import { SignalsAnswer, SignalsQuery } from '../api/signals-schema.ts';
import { SPLIT_BY_POOL, TimelineAnswer, TimelineQuery } from '../api/timeline-schema.ts';
import { calls } from '../views/calls-view.ts';
import { labels, services } from '../views/catalog-view.ts';
import { code, sightings } from '../views/code-view.ts';
import { diff } from '../views/diff-view.ts';
import { flamegraph } from '../views/flamegraph-view.ts';
import { functions, lines, oneFunction } from '../views/functions-view.ts';
import { growth } from '../views/growth-view.ts';
import { signals } from '../views/signals-view.ts';
import { timeline } from '../views/timeline-view.ts';
import { route, viewRoute } from './route.ts';

/** `hide` and `own` move weight within a stack, and leave every sum as it is. */
function keepsAllStacks({ pool, focus }: Narrowing): boolean {
  return pool === undefined && focus === undefined;
}

export const profileRoutes = [
  route({
    method: 'GET',
    path: 'types',
    summary: 'The stored profile types',
    access: READ,
    answer: TypesAnswer,
    handle: async ({ sql, grant }) => ({ types: await listTypes(sql, grant.services) }),
  }),
  viewRoute({
    path: 'services',
    summary: 'Services with their weight, trend and JVMs',
    query: SelectionQuery,
    answer: ServicesAnswer,
    view: services,
    readsNoStacks: keepsAllStacks,
  }),
  viewRoute({
    path: 'labels',
    summary: 'The labels of a selection, and their values',
    query: LabelsQuery,
    answer: LabelsAnswer,
    view: labels,
    readsNoStacks: () => true,
  }),
  viewRoute({
    path: 'timeline',
    summary: 'Weight over time',
    query: TimelineQuery,
    answer: TimelineAnswer,
    view: timeline,
    readsNoStacks: (query) => keepsAllStacks(query) && query.function === undefined && query.splitBy !== SPLIT_BY_POOL,
  }),
  viewRoute({
    path: 'signals',
    summary: "GC pauses, throttling, memory and the JVMs' other signals over time. Only the query's selector counts",
    query: SignalsQuery,
    answer: SignalsAnswer,
    view: signals,
    readsNoStacks: () => true,
  }),
  viewRoute({
    path: 'growth',
    summary: 'What grew from the first snapshots in a range to the last, as of the live heap',
    query: GrowthQuery,
    answer: GrowthAnswer,
    view: growth,
  }),
  viewRoute({
    path: 'flamegraph',
    summary: 'The merged call tree',
    query: FlameGraphQuery,
    answer: FlameGraphAnswer,
    view: flamegraph,
  }),
  route({
    method: 'POST',
    path: 'flamegraph',
    summary: 'The merged call tree, for a `zoom` too long for a URL',
    access: READ,
    body: FlameGraphQuery,
    answer: FlameGraphAnswer,
    view: flamegraph,
    handle: ({ body, view }) => view(body),
  }),
  viewRoute({
    path: 'functions',
    summary: 'Self and total weight of each function, or of each group that `by` names',
    query: FunctionsQuery,
    answer: FunctionsAnswer,
    view: functions,
  }),
  viewRoute({
    path: 'function',
    summary: "One function's callers, callees and services",
    query: FunctionQuery,
    answer: FunctionAnswer,
    view: oneFunction,
  }),
  viewRoute({
    path: 'function/lines',
    summary: "One function's weight by line",
    query: FunctionQuery,
    answer: LinesAnswer,
    view: lines,
  }),
  viewRoute({
    path: 'code',
    summary: 'Cost by library or package, and by origin',
    query: CodeQuery,
    answer: CodeAnswer,
    view: code,
  }),
  viewRoute({
    path: 'code/sightings',
    summary: 'The services seen running a package, class or method',
    query: SightingsQuery,
    answer: SightingsAnswer,
    view: sightings,
  }),
  viewRoute({
    path: 'calls',
    summary: 'Calls, total time and percentiles of each probed method',
    query: CallsQuery,
    answer: CallsAnswer,
    view: calls,
  }),
  viewRoute({
    path: 'diff',
    summary: 'What costs more or less than in a base, and what is noise',
    query: DiffQuery,
    answer: DiffAnswer,
    view: diff,
  }),
];
