import { useApi } from '../lib/api.ts';
import type { Selection } from '../lib/selection.ts';
import type { Option } from './controls.tsx';

export function useLabelValues(selection: Selection, label: string): Option[] {
  const { data } = useApi('labels', { ...selection, name: label, limit: 2000 });
  return (data?.labels[0]?.values ?? []).map((value) => [value, value]);
}

export function useLabelNames(selection: Selection): Option[] {
  const { data } = useApi('labels', { ...selection, limit: 0 });
  return (data?.labels ?? []).map(({ name }) => [name, name]);
}
