import type { UseQueryResult } from '@tanstack/react-query';
import { FileCode } from 'lucide-react';
import type { ReactNode } from 'react';
import { VERSION_LABEL } from '../../profile/labels.ts';
import { sourceUrl } from '../../profile/source-links.ts';
import type { SourceAnswer } from '../../services/query/api/source-schema.ts';
import { useApi } from '../lib/api.ts';
import { withLabel } from '../lib/query-text.ts';
import type { Selection } from '../lib/use-selection.ts';

/** The repository and revision of the selected service. */
export function useSource({ query, from, to }: Selection): UseQueryResult<SourceAnswer> {
  return useApi('source', { query, from, to });
}

interface SourceLinkProps {
  selection: Selection;
  place: { name: string; file?: string; line?: number; version?: string };
  className?: string;
  children?: ReactNode;
}

/** Nothing, unless the code is the service's own and its repository is known. A line leads to its own version. */
export function SourceLink({ selection, place, className = 'row-action', children }: SourceLinkProps): ReactNode {
  const query = place.version ? withLabel(selection.query, VERSION_LABEL, place.version) : selection.query;
  const { data, isPlaceholderData } = useSource({ ...selection, query });
  const source = isPlaceholderData ? undefined : data?.source;
  const href = source && sourceUrl(source, place);
  if (!href) return null;
  const label = place.line ? `Source of line ${place.line}` : 'Source';
  const title = [`${label}, at ${source.revision}.`, ...(data?.warnings ?? [])].join('\n');
  return (
    <a href={href} target="_blank" rel="noreferrer" className={className} aria-label={label} title={title}>
      <FileCode />
      {children}
    </a>
  );
}
