import { type ReactNode, useMemo } from 'react';
import type { TimelineAnswer } from '../../services/query/api/timeline-schema.ts';
import { Swatch } from '../components/cells.tsx';
import { NoSamples } from '../components/no-samples.tsx';
import { Empty, Loaded, Trust } from '../components/states.tsx';
import { durationOf, formatShare, formatWeight, hasRate, rateOf } from '../lib/format.ts';
import { typeOf } from '../lib/query-text.ts';
import { Chart } from './chart.tsx';
import { drawnBuckets, seriesOf, wholeBuckets } from './timeline-series.ts';
import { shareOfSelection, type TimelineParameters, useTimeline } from './use-timeline.ts';

interface TimelineProps {
  parameters: TimelineParameters;
  /** Called with the label value or pool whose entry in the legend was clicked. */
  onPick?(value: string): void;
  /** Goes under the chart. */
  children?: ReactNode;
}

function TimelineBody({ answer, parameters, onPick, children }: TimelineProps & { answer: TimelineAnswer }): ReactNode {
  const type = typeOf(parameters.query);
  const isSplit = !!parameters.splitBy;
  const content = useMemo(() => {
    const { edgesMs, completeUntilMs, unit, releases } = answer;
    const rate = rateOf(type, unit);
    const series = seriesOf(answer, rate, isSplit);
    return {
      series,
      drawn: drawnBuckets(edgesMs, completeUntilMs, series),
      edgesMs,
      whole: wholeBuckets(edgesMs, completeUntilMs),
      rate,
      releases,
    };
  }, [answer, type, isSplit]);
  const { rate, series } = content;
  const figures = [
    !answer.averaged && `${formatWeight(answer.total, answer.unit)} in all`,
    (answer.averaged || hasRate(parameters.query, answer)) &&
      `${rate.format(rate.of(answer.total, durationOf(answer)))} on average`,
  ];
  return (
    <>
      {answer.total === 0 ? (
        <NoSamples query={parameters.query} basis={answer} />
      ) : !hasRate(parameters.query, answer) ? (
        <Empty title="This profile does not say how long it took">So it has a total, but no rate.</Empty>
      ) : (
        <div className="timeline">
          <Chart content={content} type={type} selection={parameters} />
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
                      <span className="whole-name">{title}</span>
                      <span className="muted">{formatShare(total, answer.total)}</span>
                    </button>
                  </li>
                );
              })}
            </ul>
          )}
        </div>
      )}
      {children}
      <Trust basis={answer} share={shareOfSelection(answer)}>
        <span>{figures.filter(Boolean).join(' · ')}</span>
      </Trust>
    </>
  );
}

export function Timeline(props: TimelineProps): ReactNode {
  return (
    <Loaded result={useTimeline(props.parameters)}>{(answer) => <TimelineBody answer={answer} {...props} />}</Loaded>
  );
}
