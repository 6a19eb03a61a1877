import { type ReactNode, useLayoutEffect, useRef, useState } from 'react';
import uPlot from 'uplot';
import { SIGNALS, type SignalName, signalOf } from '../../profile/signals.ts';
import type { SignalsAnswer } from '../../services/query/api/signals-schema.ts';
import { Swatch } from '../components/cells.tsx';
import { Tooltip } from '../components/popover.tsx';
import { useSize } from '../lib/hooks.ts';
import { useTheme } from '../lib/theme.ts';
import { selectRange } from '../lib/use-selection.ts';
import { type Pointer, timeOptions } from '../timeline/plot.ts';
import { SignalDetail } from './signal-lanes.tsx';
import { findSignal, formatSignal, type SignalSeries } from './use-signals.ts';

const COLORS = ['#4e8fe0', '#3fae8a', '#a67be0', '#f08c3a'];

const isLimit = (name: SignalName): boolean => SIGNALS.some(({ limit }) => limit === name);

/** A limit has the colour of its level, if that is shown. */
function colorOf(name: SignalName, shown: SignalSeries[]): string {
  const owner = shown.find((signal) => signalOf(signal.name).limit === name)?.name ?? name;
  return COLORS[shown.findIndex((signal) => signal.name === owner) % COLORS.length];
}

function createPlot(
  parent: HTMLElement,
  edgesMs: number[],
  shown: SignalSeries[],
  onPoint: (at?: Pointer) => void,
): uPlot {
  const lines = shown.flatMap(({ name, means, maxima }) => {
    const stroke = colorOf(name, shown);
    if (isLimit(name)) return { amounts: means, style: { stroke, width: 1, dash: [5, 4] } };
    return [
      { amounts: maxima, style: { stroke: `${stroke}66`, width: 1 } },
      { amounts: means, style: { stroke, width: 1.5 } },
    ];
  });
  const ticks = {
    isBinary: shown[0].unit === 'bytes',
    formatTick: (tick: number) => formatSignal(shown[0].name, tick),
  };
  const paths = uPlot.paths.stepped?.({ align: 1, alignGaps: 1 });
  return new uPlot(
    {
      ...timeOptions(parent, edgesMs, ticks, { onPoint, onSelect: selectRange }),
      series: [{}, ...lines.map(({ style }) => ({ ...style, paths, points: { show: false } }))],
    },
    [edgesMs, ...lines.map(({ amounts }) => [...amounts, amounts[amounts.length - 1]])],
    parent,
  );
}

/** Signals of one unit over time: the mean of one JVM, the worst window faintly, and limits dashed. */
export function SignalChart({ answer, names }: { answer: SignalsAnswer; names: SignalName[] }): ReactNode {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(undefined);
  const { width, height } = useSize(holder);
  const theme = useTheme();
  const [pointer, setPointer] = useState<Pointer>();
  const shown = names.flatMap((name) => findSignal(answer, name) ?? []);

  useLayoutEffect(() => {
    if (shown.length === 0) return;
    const created = createPlot(holder.current as HTMLElement, answer.edgesMs, shown, setPointer);
    plot.current = created;
    return () => {
      plot.current = undefined;
      created.destroy();
    };
  }, [answer, names.join(), theme]);

  useLayoutEffect(() => {
    if (width > 0) plot.current?.setSize({ width, height });
  }, [width, height]);

  return (
    <div className="signal-chart">
      <div className="chart">
        <div ref={holder} role="img" aria-label={`${signalOf(names[0]).title} over time`} />
        {pointer && pointer.bucket < answer.edgesMs.length - 1 && (
          <Tooltip x={pointer.x} y={pointer.y}>
            <SignalDetail answer={answer} shown={shown} bucket={pointer.bucket} />
          </Tooltip>
        )}
      </div>
      <ul aria-label="Signals">
        {shown.map(({ name, mean }) => (
          <li key={name}>
            {isLimit(name) ? (
              <span className="limit-swatch" style={{ color: colorOf(name, shown) }} />
            ) : (
              <Swatch color={colorOf(name, shown)} />
            )}{' '}
            {signalOf(name).title} <strong>{formatSignal(name, mean)}</strong>
          </li>
        ))}
      </ul>
    </div>
  );
}
