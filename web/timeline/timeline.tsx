import type { UseQueryResult } from '@tanstack/react-query';
import { type ReactNode, useMemo } from 'react';
import type { TimelineAnswer } from '../../services/query/api/timeline.ts';
import { Swatch } from '../components/cells.tsx';
import { Loaded, NoSamples, Trust } from '../components/states.tsx';
import { type ParametersOf, useApi } from '../lib/api.ts';
import { durationOf, formatShare, formatWeight, type Rate, rateOf } from '../lib/format.ts';
import type { Selection } from '../lib/selection.ts';
import { typeOf } from '../lib/selector.ts';
import { Chart } from './chart.tsx';
import { MAX_SERIES, seriesOf, wholeBuckets } from './series.ts';

const POINTS = 240;

type TimelineParameters = Selection & ParametersOf<'timeline'>;

interface TimelineProps {
  parameters: TimelineParameters;
  /** Called with the label value or pool whose entry in the legend was clicked. */
  onPick?(value: string): void;
}

export function useTimeline(parameters: TimelineParameters): UseQueryResult<TimelineAnswer> {
  return useApi('timeline', { points: POINTS, limit: MAX_SERIES, ...parameters });
}

/** The part of the selection's weight that a pool or a function leaves. An answer counts the samples of it all. */
export function useShareOfSelection(parameters: TimelineParameters, answer: TimelineAnswer): number {
  const { query, from, to, pool, points = POINTS } = parameters;
  const isPart = !!(pool || parameters.function);
  const whole = useApi('timeline', { query, from, to, points }, { enabled: isPart }).data;
  return isPart && whole?.total ? Math.min(1, answer.total / whole.total) : 1;
}

/** How the query's type reads over time, known before any of its answers. */
export function useRate(query: string): Rate {
  const type = typeOf(query);
  const unit = useApi('types', {}).data?.types.find(({ name }) => name === type)?.unit;
  return rateOf(type, unit ?? 'nanoseconds');
}

function TimelineBody({ answer, parameters, onPick }: TimelineProps & { answer: TimelineAnswer }): ReactNode {
  const type = typeOf(parameters.query);
  const isSplit = !!parameters.splitBy;
  const content = useMemo(() => {
    const { edgesMs, completeUntilMs, unit, releases } = answer;
    const rate = rateOf(type, unit);
    return {
      series: seriesOf(answer, rate, isSplit),
      edgesMs,
      whole: wholeBuckets(edgesMs, completeUntilMs),
      rate,
      releases,
    };
  }, [answer, type, isSplit]);
  const { rate, series } = content;
  const share = useShareOfSelection(parameters, answer);
  return (
    <>
      {answer.total === 0 ? (
        <NoSamples />
      ) : (
        <div className="timeline">
          <Chart content={content} type={type} />
          {isSplit && (
            <ul className="series" aria-label="Series">
              {series.map(({ value, title, color, total }) => {
                const canPick =
                  onPick && value !== undefined && (value !== '' || !parameters.splitBy?.startsWith('__'));
                return (
                  <li key={JSON.stringify([value])}>
                    <button
                      type="button"
                      disabled={!canPick}
                      title={canPick ? `Show only ${title}` : title}
                      onClick={() => onPick?.(value ?? '')}
                    >
                      <Swatch color={color} />
                      <span className="clip">{title}</span>
                      <span className="muted">{formatShare(total, answer.total)}</span>
                    </button>
                  </li>
                );
              })}
            </ul>
          )}
        </div>
      )}
      <Trust basis={answer} share={share}>
        <span className="clip">
          {!answer.averaged && `${formatWeight(answer.total, answer.unit)} in all · `}
          {rate.format(rate.of(answer.total, durationOf(answer)))} on average
        </span>
      </Trust>
    </>
  );
}

export function Timeline(props: TimelineProps): ReactNode {
  return (
    <Loaded result={useTimeline(props.parameters)}>{(answer) => <TimelineBody answer={answer} {...props} />}</Loaded>
  );
}
