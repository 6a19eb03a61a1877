import { type ReactNode, useMemo } from 'react';
import { useApi } from '../lib/api.ts';
import { formatShare, formatWeight } from '../lib/format.ts';
import { useSettled } from '../lib/hooks.ts';
import type { FlameTree } from './tree.ts';
import type { FlameParameters } from './use-flame-tree.ts';

interface MatchedShareProps {
  parameters: FlameParameters;
  search: string;
  tree: FlameTree;
  /** What matches among the nodes in the page, if that is known. */
  weight: number | undefined;
  shareBase: number;
}

/** The share of stacks that match a search. Where the page lacks some nodes, only the server can count it. */
export function MatchedShare({ parameters, search, tree, weight, shareBase }: MatchedShareProps): ReactNode {
  const isExact = useMemo(() => tree.isComplete(0), [tree]) && weight !== undefined;
  const settled = useSettled(search);
  const { data, error, isPlaceholderData } = useApi(
    'flamegraph',
    { ...parameters, search: settled, maxNodes: 1 },
    { enabled: !isExact },
  );
  const describe = (part: number, all: number): string =>
    `${formatShare(part, all)} matches · ${formatWeight(part, tree.answer.unit)}`;
  let text = error ? 'Matches not counted' : 'Counting…';
  if (isExact) text = describe(weight, shareBase);
  else if (data && settled === search && !isPlaceholderData) {
    text = describe(data.matched ?? 0, shareBase === tree.answer.total ? data.total : data.selectionTotal);
  }
  return (
    <output
      className="matched"
      aria-label="Matched share"
      title={error?.message ?? 'In the whole graph. Keys n and N step through the matches.'}
    >
      {text}
    </output>
  );
}
