import { skipToken, type UseQueryResult, useQuery } from '@tanstack/react-query';
import { useMemo, useRef } from 'react';
import { ask, keepIfSameType, type ParametersOf } from '../lib/api.ts';
import { useSettled } from '../lib/hooks.ts';
import { FlameTree } from './flame-tree.ts';
import { followKey } from './zoom-key.ts';

export type FlameParameters = ParametersOf<'flamegraph'>;

/** A graph of more nodes takes a second or so, and one of this many is drawn meanwhile. */
const FIRST_NODES = 8192;

async function fetchTree(parameters: FlameParameters, signal: AbortSignal): Promise<FlameTree> {
  return new FlameTree(await ask('flamegraph', parameters, signal), parameters);
}

/** Fetches the detail below a key's frame. A link's frame may itself be in detail, so this can take a few steps. */
async function fetchDetail(
  parameters: FlameParameters,
  key: string,
  known: FlameTree,
  signal: AbortSignal,
): Promise<FlameTree> {
  for (let tree = known; ; ) {
    const path = tree.path(followKey(tree, key).node);
    const zoom = path.map((node) => tree.name(node));
    tree = await fetchTree({ ...parameters, zoom }, signal);
    if (tree.depth[followKey(tree, key).node] <= path.length) return tree;
  }
}

interface FlameTrees {
  whole: UseQueryResult<FlameTree>;
  /** The best tree at hand for the zoom: the whole graph until finer detail comes. */
  shown: FlameTree | undefined;
  isRefining: boolean;
  detailError: Error | null;
}

export function useFlameTree(parameters: FlameParameters, zoomKey: string): FlameTrees {
  const wantsMore = (parameters.maxNodes ?? 0) > FIRST_NODES;
  const first = wantsMore ? { ...parameters, maxNodes: FIRST_NODES } : parameters;
  const whole = useQuery({
    queryKey: ['flame tree', first],
    queryFn: ({ signal }) => fetchTree(first, signal),
    placeholderData: keepIfSameType(first),
  });
  const lacksNodes = wantsMore && !whole.isPlaceholderData && whole.data?.isComplete(0) === false;
  const larger = useQuery({
    queryKey: ['larger flame tree', parameters],
    queryFn: ({ signal }) => fetchTree(parameters, signal),
    enabled: lacksNodes,
  });
  const isGrowing = lacksNodes && larger.isPending;
  const base = (lacksNodes && larger.data) || whole.data;
  const lacksDetail = useMemo(
    () => zoomKey !== '' && !!base && !base.isComplete(followKey(base, zoomKey).node),
    [base, zoomKey],
  );
  const lastShown = useRef<FlameTree>(undefined);
  const question = JSON.stringify(parameters);
  const detail = useQuery({
    queryKey: ['flame detail', question, zoomKey],
    queryFn: ({ signal }) => {
      const known = lastShown.current && followKey(lastShown.current, zoomKey).isFound ? lastShown.current : base;
      return fetchDetail(parameters, zoomKey, known as FlameTree, signal);
    },
    enabled: lacksDetail && !whole.isPlaceholderData && !isGrowing,
    // Detail stays good for any frame below the one that it was fetched for.
    placeholderData: (earlier, query) => {
      const [, earlierQuestion, earlierKey] = query?.queryKey ?? [];
      return earlierQuestion === question && zoomKey.startsWith(earlierKey as string) ? earlier : undefined;
    },
  });
  const shown = (lacksDetail && !detail.error && detail.data) || base;
  lastShown.current = shown;
  return {
    whole,
    shown,
    isRefining: lacksDetail && (detail.isPending || detail.isPlaceholderData),
    detailError: (lacksNodes ? larger.error : null) ?? (lacksDetail ? detail.error : null),
  };
}

/** The same tree, with the matches in the detail that it lacks. There is none if it lacks no detail. */
export function useSearchedTree(tree: FlameTree | undefined, text = ''): UseQueryResult<FlameTree> {
  const search = useSettled(text);
  const parameters = tree && search && !tree.isComplete(0) ? { ...tree.asked, search } : undefined;
  return useQuery({
    queryKey: ['flame matches', parameters],
    queryFn: parameters ? ({ signal }) => fetchTree(parameters, signal) : skipToken,
  });
}
