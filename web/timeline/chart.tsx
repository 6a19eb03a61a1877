import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from 'react';
import type uPlot from 'uplot';
import { sum } from '../../profile/model.ts';
import { Swatch } from '../components/cells.tsx';
import { Tooltip } from '../components/popover.tsx';
import { formatRange } from '../lib/format.ts';
import { useSize } from '../lib/hooks.ts';
import { useTheme } from '../lib/theme.ts';
import { type Selection, selectRange } from '../lib/use-selection.ts';
import { EventMarks } from './event-marks.tsx';
import { createPlot, type PlotContent, type Pointer } from './plot.ts';
import { ReleaseMarks } from './release-marks.tsx';

function BucketDetail({ content, bucket }: { content: PlotContent; bucket: number }): ReactNode {
  const { series, edgesMs, whole, rate } = content;
  const isWhole = bucket >= whole[0] && bucket < whole[1];
  return (
    <>
      <strong>{formatRange({ fromMs: edgesMs[bucket], toMs: edgesMs[bucket + 1] })}</strong>
      <table>
        <tbody>
          {series.map(({ value, title, color, rates }) => (
            <tr key={JSON.stringify([value])}>
              <th>
                <Swatch color={color} /> {title}
              </th>
              <td>{rate.format(rates[bucket])}</td>
            </tr>
          ))}
          {series.length > 1 && (
            <tr>
              <th>Total</th>
              <td>{rate.format(sum(series.map(({ rates }) => rates[bucket])))}</td>
            </tr>
          )}
        </tbody>
      </table>
      <p className="note">
        {isWhole ? 'Drag to select a range.' : 'Cut by the range or still arriving, so it may read low.'}
      </p>
    </>
  );
}

interface ChartProps {
  content: PlotContent;
  type: string;
  /** Whose starts, exits and notes to mark. */
  selection?: Selection;
}

/** Stacked rates over time. Dragging across it selects a range. */
export function Chart({ content: latest, type, selection }: ChartProps): ReactNode {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(undefined);
  const { width, height } = useSize(holder);
  const theme = useTheme();
  const [pointer, setPointer] = useState<Pointer>();
  const [placesPx, setPlacesPx] = useState<number[]>([]);
  const [spanPx, setSpanPx] = useState<[number, number]>();
  // A refresh must not replace the plot in the middle of a drag.
  const [held, setHeld] = useState<PlotContent>();
  const content = held ?? latest;

  useEffect(() => {
    const release = (): void => void setTimeout(() => setHeld(undefined));
    addEventListener('pointerup', release);
    return () => removeEventListener('pointerup', release);
  }, []);

  useLayoutEffect(() => {
    const created = createPlot(holder.current as HTMLElement, content, {
      onPoint: setPointer,
      onSelect: selectRange,
      onDraw: setPlacesPx,
      onLayout: setSpanPx,
    });
    plot.current = created;
    return () => created.destroy();
  }, [content, theme]);

  useLayoutEffect(() => {
    if (width > 0) plot.current?.setSize({ width, height });
  }, [width, height]);

  // For the signals under it.
  useLayoutEffect(() => {
    const style = holder.current?.closest<HTMLElement>('.card')?.style;
    if (!spanPx || !style) return;
    style.setProperty('--plot-left', `${spanPx[0]}px`);
    style.setProperty('--plot-width', `${spanPx[1] - spanPx[0]}px`);
    return () => {
      for (const name of ['--plot-left', '--plot-width']) style.removeProperty(name);
    };
  }, [spanPx]);

  return (
    <div className="chart">
      <div
        ref={holder}
        role="img"
        aria-label={`${content.rate.title} over time`}
        onPointerDown={(event) => event.button === 0 && setHeld(latest)}
      />
      <ReleaseMarks releases={content.releases} type={type} placesPx={placesPx} widthPx={width} />
      {selection && spanPx && <EventMarks selection={selection} edgesMs={content.edgesMs} spanPx={spanPx} />}
      {pointer && pointer.bucket < content.edgesMs.length - 1 && (
        <Tooltip x={pointer.x} y={pointer.y}>
          <BucketDetail content={content} bucket={pointer.bucket} />
        </Tooltip>
      )}
    </div>
  );
}
