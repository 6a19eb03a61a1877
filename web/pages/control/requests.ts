import {
  keepPreviousData,
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
} from '@tanstack/react-query';
import type { LogAnswer, Reach, RuleAnswer, RulesAnswer, SamplingAnswer } from '../../../services/query/api/rules.ts';
import { apiUrl, refreshAll, request } from '../../lib/api.ts';

/** Short, since someone is watching JVMs confirm. */
const REFRESH_MS = 2000;
const BANNER_REFRESH_MS = 10_000;
const JVM_LIMIT = { limit: 1000 };

function useLive<Answer>(url: string, refetchInterval = REFRESH_MS): UseQueryResult<Answer> {
  return useQuery({ queryKey: [url], queryFn: ({ signal }) => request<Answer>(url, { signal }), refetchInterval });
}

export const useRules = (): UseQueryResult<RulesAnswer> => useLive(apiUrl('rules'));
export const useLog = (): UseQueryResult<LogAnswer> => useLive(apiUrl('rules/log'));
export const useStops = (): UseQueryResult<SamplingAnswer> => useLive(apiUrl('sampling'), BANNER_REFRESH_MS);

/** The JVMs of a rule, or of a service's switch. */
export function useReach(subject: { id: number } | { service: string }): UseQueryResult<Reach | RuleAnswer> {
  const isRule = 'id' in subject;
  return useLive(
    isRule ? apiUrl(`rules/${subject.id}`, JVM_LIMIT) : apiUrl('sampling/jvms', { ...subject, ...JVM_LIMIT }),
  );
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

interface Change {
  method: 'POST' | 'PUT' | 'DELETE';
  route: string;
  body?: object;
}

export function useChange<Answer>(onDone: (answer: Answer) => void): UseMutationResult<Answer, Error, Change> {
  return useMutation({
    mutationFn: ({ route, ...options }: Change) => request<Answer>(apiUrl(route), options),
    onSuccess: (answer) => {
      onDone(answer);
      refreshAll();
    },
  });
}
