import type { ReactNode } from 'react';
import { SERVICE_LABEL } from '../../profile/labels.ts';
import { finishedMatchers } from '../../profile/selector-syntax.ts';
import { Link } from '../components/link.tsx';
import { useApi } from '../lib/api.ts';
import { formatCount } from '../lib/format.ts';
import { narrowed, withLabel } from '../lib/query-text.ts';
import type { Selection } from '../lib/use-selection.ts';
import { HASH_LABEL, SIZE_LABEL } from './upload.ts';

const MAX_LISTED = 8;

/** A file that someone looked at is no load on the fleet. */
export function withoutDroppedFiles(query: string): string {
  return narrowed(query, [[SIZE_LABEL, '']]);
}

/** Leaves dropped files out of a query, unless it asks for certain services or files. */
export function withoutUnnamedFiles(query: string): string {
  const isNamed = finishedMatchers(query).some(
    ({ label, operator }) =>
      [SIZE_LABEL, HASH_LABEL].includes(label) || (label === SERVICE_LABEL && operator.startsWith('=')),
  );
  return isNamed ? query : withoutDroppedFiles(query);
}

/** Links to the dropped files that have samples in a selection. */
export function DroppedFiles({ selection }: { selection: Selection }): ReactNode {
  const query = narrowed(selection.query, [[SIZE_LABEL, '']], '!=');
  const { data } = useApi('labels', { ...selection, query, name: SERVICE_LABEL, limit: MAX_LISTED });
  const { values = [], valueCount = 0 } = data?.labels[0] ?? {};
  if (valueCount === 0) return null;
  return (
    <p className="dropped-files">
      Imported files, which do not count as load:{' '}
      {values.map((name) => (
        <Link key={name} to="/explore" changes={{ q: withLabel(selection.query, SERVICE_LABEL, name) }}>
          {name}
        </Link>
      ))}
      {valueCount > values.length && `and ${formatCount(valueCount - values.length)} more`}
    </p>
  );
}
