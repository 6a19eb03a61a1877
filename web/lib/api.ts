import { QueryClient, type UseQueryResult, useQuery } from '@tanstack/react-query';
import type { AgentsAnswer, AgentsQuery } from '../../services/query/api/agents-schema.ts';
import type { CallsAnswer, CallsQuery } from '../../services/query/api/calls-schema.ts';
import type {
  LabelsAnswer,
  LabelsQuery,
  ServicesAnswer,
  TypesAnswer,
} from '../../services/query/api/catalog-schema.ts';
import type { CodeAnswer, CodeQuery, SightingsAnswer, SightingsQuery } from '../../services/query/api/code-schema.ts';
import type { SelectionQuery } from '../../services/query/api/common.ts';
import type { DashboardList } from '../../services/query/api/dashboards-schema.ts';
import type { DiffAnswer, DiffQuery } from '../../services/query/api/diff-schema.ts';
import type {
  EndpointsAnswer,
  EndpointsQuery,
  RequestsAnswer,
  RequestsQuery,
  SlowAnswer,
  SlowQuery,
} from '../../services/query/api/endpoints-schema.ts';
import type { ExplainAnswer, ExplainQuery } from '../../services/query/api/explain-schema.ts';
import type { FindingsAnswer, FindingsQuery } from '../../services/query/api/findings-schema.ts';
import type { FlameGraphAnswer, FlameGraphQuery } from '../../services/query/api/flamegraph-schema.ts';
import type {
  FunctionAnswer,
  FunctionQuery,
  FunctionsAnswer,
  FunctionsQuery,
  LinesAnswer,
} from '../../services/query/api/functions-schema.ts';
import type { GrowthAnswer, GrowthQuery } from '../../services/query/api/growth-schema.ts';
import type { MarksAnswer, MarksQuery } from '../../services/query/api/marks-schema.ts';
import type { SignalsAnswer, SignalsQuery } from '../../services/query/api/signals-schema.ts';
import type { SourceAnswer, SourceQuery } from '../../services/query/api/source-schema.ts';
import type { TimelineAnswer, TimelineQuery } from '../../services/query/api/timeline-schema.ts';
import { keyHeaders } from '../access/key.ts';
import { followServerClock, unpinNow, withPinnedTimes } from './clock.ts';
import { typeOf } from './query-text.ts';

interface Routes {
  types: [object, TypesAnswer];
  services: [SelectionQuery, ServicesAnswer];
  labels: [LabelsQuery, LabelsAnswer];
  timeline: [TimelineQuery, TimelineAnswer];
  signals: [SignalsQuery, SignalsAnswer];
  flamegraph: [FlameGraphQuery, FlameGraphAnswer];
  functions: [FunctionsQuery, FunctionsAnswer];
  function: [FunctionQuery, FunctionAnswer];
  'function/lines': [FunctionQuery, LinesAnswer];
  growth: [GrowthQuery, GrowthAnswer];
  calls: [CallsQuery, CallsAnswer];
  endpoints: [EndpointsQuery, EndpointsAnswer];
  'endpoints/slow': [SlowQuery, SlowAnswer];
  requests: [RequestsQuery, RequestsAnswer];
  diff: [DiffQuery, DiffAnswer];
  explain: [ExplainQuery, ExplainAnswer];
  findings: [FindingsQuery, FindingsAnswer];
  marks: [MarksQuery, MarksAnswer];
  code: [CodeQuery, CodeAnswer];
  'code/sightings': [SightingsQuery, SightingsAnswer];
  source: [SourceQuery, SourceAnswer];
  agents: [AgentsQuery, AgentsAnswer];
  dashboards: [object, DashboardList];
}
export type ParametersOf<Route extends keyof Routes> = Partial<Routes[Route][0]>;

export class ApiError extends Error {
  /** `status` is 0 if the server did not answer. */
  constructor(
    message: string,
    readonly status: number,
    /** Set if a service, type or function does not exist. */
    readonly nearest?: string[],
  ) {
    super(message);
  }
}

export const SESSION_KEY = ['session'];

export function isUnauthenticated(error: unknown): boolean {
  return error instanceof ApiError && error.status === 401;
}

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: { retry: false, staleTime: 10_000, gcTime: 60_000, refetchOnWindowFocus: false, networkMode: 'always' },
    mutations: { networkMode: 'always' },
  },
});

function given(parameters: object): [string, unknown][] {
  return Object.entries(parameters).filter(([, value]) => value !== undefined && value !== '');
}

export function apiUrl(route: string, parameters: object = {}): string {
  const search = new URLSearchParams(given(parameters).map(([name, value]) => [name, String(value)]));
  return `/api/v1/${route}${search.size > 0 ? `?${search}` : ''}`;
}

interface RequestOptions {
  method?: string;
  body?: unknown;
  token?: string;
  signal?: AbortSignal;
}

async function send(url: string, { method = 'GET', body, token, signal }: RequestOptions = {}): Promise<Response> {
  const headers = {
    ...keyHeaders(),
    ...(body !== undefined && { 'content-type': 'application/json' }),
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const response = await fetch(url, { method, signal, headers, body: JSON.stringify(body) }).catch(() => {
    throw new ApiError('The server did not answer. Check that Fleetflame is running, then try again.', 0);
  });
  followServerClock(response.headers.get('date'));
  if (response.ok) return response;
  // The token was revoked, or the cookie has expired: this brings back the sign-in.
  if (response.status === 401) queryClient.setQueryData(SESSION_KEY, null);
  const problem: { detail?: string; nearest?: string[] } = await response.json().catch(() => ({}));
  const detail = problem.detail ?? `The server answered ${response.status}. Try again shortly.`;
  throw new ApiError(detail, response.status, problem.nearest);
}

function brokenOff(): never {
  throw new ApiError('The answer was cut off on its way. Try again.', 0);
}

export async function request<Answer>(url: string, options?: RequestOptions): Promise<Answer> {
  const response = await send(url, options);
  return response.status === 204 ? (undefined as Answer) : response.json().catch(brokenOff);
}

/** Saves a route's answer as a file. A plain link would not carry the session's key. */
export async function download(url: string): Promise<void> {
  const response = await send(url);
  if (response.headers.get('fleetflame-total') === '0')
    throw new Error('There are no samples to export. Widen the range, or remove a filter.');
  const link = document.createElement('a');
  link.download = /filename="(.*)"/.exec(response.headers.get('content-disposition') ?? '')?.[1] ?? '';
  link.href = URL.createObjectURL(await response.blob().catch(brokenOff));
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Requests under way whose range was resolved at the pinned time. */
let pinnedRequests = 0;

export async function ask<Route extends keyof Routes>(
  route: Route,
  asked: ParametersOf<Route>,
  signal?: AbortSignal,
): Promise<Routes[Route][1]> {
  const parameters = withPinnedTimes<object>(asked);
  const count = Number(parameters !== asked);
  pinnedRequests += count;
  try {
    // A zoom path can outgrow a URL.
    return await (route === 'flamegraph'
      ? request(apiUrl(route), { method: 'POST', body: Object.fromEntries(given(parameters)), signal })
      : request(apiUrl(route, parameters), { signal }));
  } finally {
    pinnedRequests -= count;
  }
}

/** Keeps an earlier answer on screen while the next loads, unless its figures would then read in another unit. */
export function keepIfSameType(parameters: object) {
  const typeIn = (asked: unknown): string => typeOf((asked as { query?: string } | undefined)?.query ?? '');
  return <Answer>(earlier: Answer | undefined, query?: { queryKey: readonly unknown[] }): Answer | undefined =>
    typeIn(query?.queryKey[1]) === typeIn(parameters) ? earlier : undefined;
}

/** A route's answer. While new parameters load, it is the last answer, marked `isPlaceholderData`. */
export function useApi<Route extends keyof Routes>(
  route: Route,
  parameters: ParametersOf<Route>,
  options: { enabled?: boolean; refetchInterval?: number } = {},
): UseQueryResult<Routes[Route][1]> {
  return useQuery({
    queryKey: [route, Object.fromEntries(given(parameters))],
    queryFn: ({ signal }) => ask(route, parameters, signal),
    placeholderData: keepIfSameType(parameters),
    ...options,
  });
}

/** Most pages wait for the types, so they are asked for beside the session and not after it. */
export function prefetchTypes(): void {
  void queryClient.prefetchQuery({ queryKey: ['types', {}], queryFn: () => ask('types', {}) });
}

/** Asks again for all that is on screen. Requests under way are left to finish, and the others keep their range. */
export function refreshAll(): void {
  if (pinnedRequests === 0) unpinNow();
  void queryClient.invalidateQueries({}, { cancelRefetch: false });
}

/** Moves `now` on for a new selection. Answers that are kept for an older `now` are asked for again when next shown. */
export function startAfresh(): void {
  unpinNow();
  void queryClient.invalidateQueries({
    predicate: ({ queryKey }) => JSON.stringify(queryKey).includes('now'),
    refetchType: 'none',
  });
}
