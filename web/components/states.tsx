import type { UseQueryResult } from '@tanstack/react-query';
import { CircleAlert, TriangleAlert } from 'lucide-react';
import { type ReactNode, type RefObject, useLayoutEffect, useRef, useSyncExternalStore } from 'react';
import type { Basis } from '../../services/query/api/common.ts';
import { ApiError } from '../lib/api.ts';
import { formatCount, formatRange, plural } from '../lib/format.ts';
import { withLocalTimes } from '../lib/typed-values.ts';

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="state">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Failure({ error, onRetry }: { error: Error; onRetry(): void }): ReactNode {
  // Nothing has failed: a saved dashboard may well name a service that is yet to report.
  if (error instanceof ApiError && error.nearest && error.status === 404) {
    return (
      <Empty title="Nothing has that name">
        <p>{error.message}</p>
      </Empty>
    );
  }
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
        <p className="slow">The server is slow to answer. A shorter range, or one service, is quicker.</p>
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

/** The warnings of each footer on the page, so that only the first to have one spells it out. */
const warningsByFooter = new Map<Element, string[]>();
const footerListeners = new Set<() => void>();

function subscribeToFooters(listener: () => void): () => void {
  footerListeners.add(listener);
  return () => footerListeners.delete(listener);
}

function isSaidAbove(footer: Element | null, warning: string): boolean {
  const isAbove = (other: Element): boolean =>
    !!footer && (footer.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_PRECEDING) !== 0;
  return [...warningsByFooter].some(([other, warnings]) => warnings.includes(warning) && isAbove(other));
}

/** Shows warnings that nothing above it shows. `children` get the rest, to point to them. */
export function WarningsOnce({
  warnings,
  children,
}: {
  warnings: string[];
  children?(repeated: string[]): ReactNode;
}): ReactNode {
  const footer = useRef<HTMLElement>(null);
  const key = JSON.stringify(warnings);
  useLayoutEffect(() => {
    const element = footer.current as Element;
    const announce = (): void => {
      for (const listener of footerListeners) listener();
    };
    warningsByFooter.set(element, JSON.parse(key));
    announce();
    return () => {
      warningsByFooter.delete(element);
      announce();
    };
  }, [key]);
  const saidAbove = useSyncExternalStore(subscribeToFooters, () =>
    warnings.map((warning) => Number(isSaidAbove(footer.current, warning))).join(''),
  );
  const texts = (flag: string): string[] =>
    warnings.filter((_, index) => saidAbove[index] === flag).map(withLocalTimes);
  return (
    <footer ref={footer} className="trust">
      {texts('0').map((warning) => (
        <Warning key={warning}>{warning}</Warning>
      ))}
      {children?.(texts('1'))}
    </footer>
  );
}

/** Spells out the warnings of the graphs in `holder`, whose fixed heights would cut them. It goes above them. */
export function WarningsOf({ holder }: { holder: RefObject<Element | null> }): ReactNode {
  const warnings = useSyncExternalStore(subscribeToFooters, () => {
    const inside = [...warningsByFooter].flatMap(([footer, texts]) => (holder.current?.contains(footer) ? texts : []));
    return JSON.stringify([...new Set(inside)]);
  });
  return <WarningsOnce warnings={JSON.parse(warnings)} />;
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
  const { samples, failedSamples, droppedSamples, modes } = basis;
  const shown = Math.round(samples * share);
  const isSampled = !basis.isCounted;
  const isThin = isSampled && share > 0 && share < 1 && shown < FEW_SAMPLES;
  const thinWarnings = isThin ? [`This part rests on about ${plural(shown, 'sample')}. Widen the range.`] : [];
  const detail = `${formatCount(failedSamples)} failed, ${formatCount(droppedSamples)} dropped. Sampling mode: ${modes.join(', ') || 'not recorded'}.`;
  return (
    <WarningsOnce warnings={[...basis.warnings, ...thinWarnings]}>
      {(repeated) => (
        <div className="trust-line">
          {children}
          <span className="basis" title={isSampled ? detail : 'Probes see every call.'}>
            {isSampled && share < 1 && `About ${formatCount(shown)} of `}
            {isSampled ? plural(samples, 'sample') : 'Counted, not sampled'} · {formatRange(basis)}
            {repeated.length > 0 && (
              <span
                className="repeated"
                role="img"
                aria-label="Warnings above apply here too"
                title={repeated.join('\n')}
              >
                <TriangleAlert />
              </span>
            )}
          </span>
        </div>
      )}
    </WarningsOnce>
  );
}
