import { useApi } from '../lib/api.ts';
import type { Selection } from '../lib/selection.ts';
import type { Option } from './controls.tsx';

export function useLabelValues({ query, from, to }: Selection, label: string): Option[] {
  const { data } = useApi('labels', { query, from, to, name: label, limit: 2000 });
  return (data?.labels[0]?.values ?? []).map((value) => [value, value]);
}

export function useLabelNames({ query, from, to }: Selection): Option[] {
  const { data } = useApi('labels', { query, from, to, limit: 0 });
  return (data?.labels ?? []).map(({ name }) => [name, name]);
}
