import { ArrowLeftRight } from 'lucide-react';
import type { ReactNode } from 'react';
import { TAGS } from '../../../profile/tags.ts';
import { Link } from '../../components/link.tsx';
import { useParameter, usePath } from '../../lib/location.ts';
import { typeOf, withLabel, withType } from '../../lib/query-text.ts';

const OTHER_SIDES = new Map([
  ['lock', { type: 'lock_holder', text: 'Holders', title: 'What the threads that held these locks were doing' }],
  ['lock_holder', { type: 'lock', text: 'Waiters', title: 'The threads that waited for these locks' }],
]);

/** Leads from a lock's waiters to its holders, and back. Only a picked class stays: the rest is of other threads. */
export function HoldersLink({ query }: { query: string }): ReactNode {
  const other = OTHER_SIDES.get(typeOf(query));
  const path = usePath();
  const picked = useParameter('fn');
  if (!other) return null;
  const q = TAGS.reduce((rest, { name }) => withLabel(rest, name, undefined), withType(query, other.type));
  const fn = picked.startsWith('[class: ') ? picked : undefined;
  return (
    <Link
      to={path === '/threads' ? path : '/explore'}
      changes={{ q, fn, pool: '', focus: '' }}
      className="button"
      title={other.title}
    >
      <ArrowLeftRight /> {other.text}
    </Link>
  );
}
