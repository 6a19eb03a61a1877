import { labelTag } from '../../profile/tags.ts';
import { useApi } from '../lib/api.ts';
import type { Selection } from '../lib/use-selection.ts';
import type { Option } from './controls.tsx';

export function useLabelValues({ query, from, to }: Selection, label: string): Option[] {
  const { data } = useApi('labels', { query, from, to, name: label, limit: 2000 });
  return (data?.labels[0]?.values ?? []).map((value) => [value, value]);
}

/** The names of the selection's labels and tags. */
export function useAllLabelNames({ query, from, to }: Selection): string[] {
  const { data } = useApi('labels', { query, from, to, limit: 0 });
  return (data?.labels ?? []).map(({ name }) => name);
}

/** Those that are worth splitting by, which ids are not. */
export function useLabelNames(selection: Selection): Option[] {
  return useAllLabelNames(selection).flatMap((name): Option[] => (labelTag(name)?.idBytes ? [] : [[name, name]]));
}
