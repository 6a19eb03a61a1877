import type { ReactNode } from 'react';
import { NOT_IDLE } from '../../profile/idle-time.ts';
import { wordsOf } from '../../profile/profile-types.ts';
import type { Basis } from '../../services/query/api/common.ts';
import { useParameter } from '../lib/location.ts';
import { serviceOf, typeOf } from '../lib/query-text.ts';
import { changeSelection } from '../lib/use-selection.ts';
import { TypeOffNote, useTypeOff } from '../pages/control/types-off.tsx';
import { Empty } from './states.tsx';

/** Why an answer has no weight, and what to try. */
export function NoSamples({ query, basis }: { query: string; basis: Basis }): ReactNode {
  const isWide = useParameter('from') === 'now-7d';
  const type = typeOf(query);
  const { whenAbsent } = wordsOf(type);
  const isOff = useTypeOff(serviceOf(query), type).length > 0;
  if (basis.samples > 0)
    return <Empty title="No stack passes the filters">Remove the focus, the thread pool or the function.</Empty>;
  return (
    <Empty title="No samples in this selection">
      <TypeOffNote service={serviceOf(query)} type={type} />
      {query.includes(NOT_IDLE) && type === 'wall' && <p>Idle time is left out, and there may be no other.</p>}
      {!isOff && <p>Widen the range, or remove a label from the selector. {whenAbsent}</p>}
      {!isWide && (
        <button type="button" onClick={() => changeSelection({ from: 'now-7d', to: undefined })}>
          Show the last 7 days
        </button>
      )}
    </Empty>
  );
}
