import { type PointerEvent, type ReactNode, useState } from 'react';
import { SIGNALS, type SignalName, signalOf } from '../../profile/signals.ts';
import type { SignalsAnswer } from '../../services/query/api/signals-schema.ts';
import { Tooltip } from '../components/popover.tsx';
import { formatRange } from '../lib/format.ts';
import { bucketAt, type Pointer } from '../timeline/plot.ts';
import { findSignal, formatSignal, type SignalSeries } from './use-signals.ts';

/** What explains most incidents that are not CPU. */
export const MAIN_SIGNALS: SignalName[] = ['gc_pause', 'run_queue', 'throttled', 'heap_after_gc'];
/** A limit is the top of its level's lane, and has none of its own. */
export const LANE_SIGNALS = SIGNALS.map(({ name }) => name).filter(
  (name) => !SIGNALS.some(({ limit }) => limit === name),
);

const WIDTH = 1000;

/** A lane is at least this tall, so that a harmless amount does not fill it: one thread, or a tenth of the time. */
function leastTop({ name, unit }: SignalSeries): number {
  if (name === 'run_queue') return 1e9;
  return unit === 'nanoseconds' ? 1e8 : 1;
}

/** Bars in a box of `WIDTH` by 1. */
function pathOf(amounts: (number | null)[], edgesMs: number[], top: number): string {
  const [fromMs] = edgesMs;
  const placeOf = (edge: number): string =>
    ((WIDTH * (edgesMs[edge] - fromMs)) / (edgesMs[edgesMs.length - 1] - fromMs)).toFixed(1);
  return amounts
    .map((amount, at) => (amount ? `M${placeOf(at)} 1V${(1 - amount / top).toFixed(3)}H${placeOf(at + 1)}V1Z` : ''))
    .join('');
}

function Lane({ answer, signal }: { answer: SignalsAnswer; signal: SignalSeries }): ReactNode {
  const { name, mean, max, means, maxima } = signal;
  const limit = findSignal(answer, signalOf(name).limit);
  const top = Math.max(leastTop(signal), max, limit?.max ?? 0);
  const [meanText, maxText] = [mean, max].map((amount) => formatSignal(name, amount));
  return (
    <li>
      <svg viewBox={`0 0 ${WIDTH} 1`} preserveAspectRatio="none" aria-hidden="true">
        <path className="worst" d={pathOf(maxima, answer.edgesMs, top)} />
        <path d={pathOf(means, answer.edgesMs, top)} />
      </svg>
      <span className="clip">
        {signalOf(name).title} <strong>{meanText}</strong>
        {limit && ` of ${formatSignal(limit.name, limit.mean)}`}
        {maxText !== meanText && `, worst ${maxText}`}
      </span>
    </li>
  );
}

export function SignalDetail({
  answer,
  shown,
  bucket,
}: {
  answer: SignalsAnswer;
  shown: SignalSeries[];
  bucket: number;
}): ReactNode {
  const textOf = (name: SignalName, amount: number | null): string =>
    amount === null ? 'unknown' : formatSignal(name, amount);
  return (
    <>
      <strong>{formatRange({ fromMs: answer.edgesMs[bucket], toMs: answer.edgesMs[bucket + 1] })}</strong>
      <table>
        <tbody>
          <tr className="muted">
            <td />
            <td>One JVM</td>
            <td>Worst</td>
          </tr>
          {shown.map(({ name, means, maxima }) => (
            <tr key={name}>
              <th>{signalOf(name).title}</th>
              <td>{textOf(name, means[bucket])}</td>
              <td>{textOf(name, maxima[bucket])}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}

/** A thin row for each signal: the mean of one JVM, in front of the worst window of any. */
export function SignalLanes({ answer, names }: { answer: SignalsAnswer; names: SignalName[] }): ReactNode {
  const [pointer, setPointer] = useState<Pointer>();
  const shown = names.flatMap((name) => findSignal(answer, name) ?? []);
  const { edgesMs, fromMs, toMs } = answer;
  const point = ({ currentTarget, clientX: x, clientY: y }: PointerEvent): void => {
    const { left, width } = currentTarget.getBoundingClientRect();
    setPointer({ x, y, bucket: bucketAt(edgesMs, fromMs + ((toMs - fromMs) * (x - left)) / width) });
  };
  return (
    <>
      <ul className="lanes" aria-label="Signals" onPointerMove={point} onPointerLeave={() => setPointer(undefined)}>
        {shown.map((signal) => (
          <Lane key={signal.name} answer={answer} signal={signal} />
        ))}
      </ul>
      {pointer && pointer.bucket < edgesMs.length - 1 && (
        <Tooltip x={pointer.x} y={pointer.y}>
          <SignalDetail answer={answer} shown={shown} bucket={pointer.bucket} />
        </Tooltip>
      )}
    </>
  );
}
