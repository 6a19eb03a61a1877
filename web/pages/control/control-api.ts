import { keepPreviousData, type UseQueryResult, useMutation, useQuery } from '@tanstack/react-query';
import { useRef } from 'react';
import type {
  LogAnswer,
  Reach,
  RuleAnswer,
  RulesAnswer,
  SamplingAnswer,
} from '../../../services/query/api/rules-schema.ts';
import { ApiError, apiUrl, refreshAll, request } from '../../lib/api.ts';

/** Short, since someone is watching JVMs confirm. */
const REFRESH_MS = 2000;
/** For what other pages say of rules and stops. */
export const SLOW_REFRESH_MS = 10_000;
/** A frozen server must not pass for one with nothing new to say. */
const TIMEOUT_MS = 15_000;
const JVM_LIMIT = { limit: 1000 };
const UNANSWERED =
  'The server did not answer. The request may have reached it, and may still take effect. It is safe to try again.';

function liveQuery<Answer>(url: string, refetchInterval = REFRESH_MS) {
  const queryFn = ({ signal }: { signal: AbortSignal }): Promise<Answer> =>
    request(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
  return { queryKey: [url], queryFn, refetchInterval };
}

export function useRules(refreshMs?: number): UseQueryResult<RulesAnswer> {
  return useQuery(liveQuery<RulesAnswer>(apiUrl('rules'), refreshMs));
}

export function useLog(limit: number): UseQueryResult<LogAnswer> {
  return useQuery({ ...liveQuery<LogAnswer>(apiUrl('rules/log', { limit })), placeholderData: keepPreviousData });
}

export function useStops(): UseQueryResult<SamplingAnswer> {
  return useQuery(liveQuery<SamplingAnswer>(apiUrl('sampling'), SLOW_REFRESH_MS));
}

/** The JVMs of a rule, or of a service's switch. */
export function useReach(subject: { id: number } | { service: string }): UseQueryResult<Reach | RuleAnswer> {
  const url =
    'id' in subject ? apiUrl(`rules/${subject.id}`, JVM_LIMIT) : apiUrl('sampling/jvms', { ...subject, ...JVM_LIMIT });
  return useQuery(liveQuery<Reach | RuleAnswer>(url));
}

export function usePreview(draftJson: string): UseQueryResult<Reach> {
  return useQuery({
    queryKey: ['rules/preview', draftJson],
    queryFn: ({ signal }) =>
      request<Reach>(apiUrl('rules/preview', JVM_LIMIT), { method: 'POST', body: JSON.parse(draftJson), signal }),
    placeholderData: keepPreviousData,
    staleTime: 0,
  });
}

export interface Change {
  method: 'POST' | 'PUT' | 'DELETE';
  route: string;
  parameters?: object;
  body?: object;
}

/** Names one attempt to create something, through all its retries. `randomUUID` would need HTTPS. */
export function newRequestKey(): string {
  return [...crypto.getRandomValues(new Uint32Array(4))].join('-');
}

export async function sendChange<Answer>({ route, parameters, ...options }: Change): Promise<Answer> {
  try {
    return await request<Answer>(apiUrl(route, parameters), { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  } catch (error) {
    // A gateway that gives up does not know the outcome either.
    throw error instanceof ApiError && [0, 502, 504].includes(error.status) ? new ApiError(UNANSWERED, 0) : error;
  }
}

export interface ChangeRequest {
  send(change: Change): void;
  isPending: boolean;
  error: Error | null;
}

/** Sends one change at a time. `onDone` is not called once the user has left the page. */
export function useChange<Answer>(onDone: (answer: Answer) => void): ChangeRequest {
  const isSending = useRef(false);
  const { mutate, isPending, error } = useMutation({
    mutationFn: (change: Change) => sendChange<Answer>(change),
    onSettled: () => {
      isSending.current = false;
      refreshAll();
    },
  });
  function send(change: Change): void {
    if (isSending.current) return;
    isSending.current = true;
    mutate(change, { onSuccess: onDone });
  }
  return { send, isPending, error };
}
