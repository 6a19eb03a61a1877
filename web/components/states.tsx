import type { UseQueryResult } from '@tanstack/react-query';
import { CircleAlert, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { wordsOf } from '../../profile/profile-types.ts';
import type { Basis } from '../../services/query/api/common.ts';
import { formatCount, formatRange, plural } from '../lib/format.ts';
import { change, useParameter } from '../lib/location.ts';
import { useSelection } from '../lib/selection.ts';
import { typeOf } from '../lib/selector.ts';

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="state">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function NoSamples(): ReactNode {
  const isWide = useParameter('from') === 'now-7d';
  const { whenAbsent } = wordsOf(typeOf(useSelection().query));
  return (
    <Empty title="No samples in this selection">
      <p>Widen the range, or remove a label from the selector.</p>
      {whenAbsent && <p>{whenAbsent}</p>}
      {!isWide && (
        <button type="button" onClick={() => change({ from: 'now-7d', to: undefined })}>
          Show the last 7 days
        </button>
      )}
    </Empty>
  );
}

export function Failure({ error, onRetry }: { error: Error; onRetry(): void }): ReactNode {
  return (
    <div className="state failure" role="alert">
      <CircleAlert />
      <p>{error.message}</p>
      <button type="button" onClick={onRetry}>
        Try again
      </button>
    </div>
  );
}

interface LoadedProps<Answer> {
  result: UseQueryResult<Answer>;
  children(answer: Answer): ReactNode;
}

/** Shows an answer, or why there is none. An answer to an earlier question is faded until the new one comes. */
export function Loaded<Answer>({ result, children }: LoadedProps<Answer>): ReactNode {
  const { data, error, isPlaceholderData, refetch } = result;
  if (data === undefined) {
    if (error) return <Failure error={error} onRetry={() => void refetch()} />;
    return (
      <div className="state loading" aria-busy="true">
        Loading…
      </div>
    );
  }
  return (
    <div className="loaded" aria-busy={isPlaceholderData}>
      {error && <Warning>Not refreshed, so this is an earlier answer. {error.message}</Warning>}
      {children(data)}
    </div>
  );
}

export function Warning({ children }: { children: ReactNode }): ReactNode {
  return (
    <p className="warning" role="status">
      <TriangleAlert />
      <span>{children}</span>
    </p>
  );
}

/** With fewer, the order of a function's lines or callers is mostly chance. */
const FEW_SAMPLES = 100;

interface TrustProps {
  basis: Basis;
  /** The part of the selection's weight that the graph shows, if not all. */
  share?: number;
  children?: ReactNode;
}

/** What a graph rests on, and what to know before believing it. `children` share its line. */
export function Trust({ basis, share = 1, children }: TrustProps): ReactNode {
  const { samples, failedSamples, droppedSamples, modes, warnings } = basis;
  const shown = Math.round(samples * share);
  const isSampled = !basis.isCounted;
  const detail = `${formatCount(failedSamples)} failed, ${formatCount(droppedSamples)} dropped. Sampling mode: ${modes.join(', ') || 'not recorded'}.`;
  return (
    <footer className="trust">
      {warnings.map((warning) => (
        <Warning key={warning}>{warning}</Warning>
      ))}
      {isSampled && share < 1 && shown < FEW_SAMPLES && (
        <Warning>This part rests on about {plural(shown, 'sample')}. Widen the range.</Warning>
      )}
      <div className="trust-line">
        {children}
        <span className="basis" title={isSampled ? detail : 'Probes see every call.'}>
          {isSampled && share < 1 && `About ${formatCount(shown)} of `}
          {isSampled ? plural(samples, 'sample') : 'Counted, not sampled'} · {formatRange(basis)}
        </span>
      </div>
    </footer>
  );
}
