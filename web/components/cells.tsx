import type { ReactNode } from 'react';
import type { FrameKind } from '../../profile/model.ts';
import { classStart, isJava } from '../../profile/packages.ts';
import type { TimeRange } from '../../profile/time.ts';
import { durationOf, formatAge, formatDateTime, formatShare, formatWeight, type Rate } from '../lib/format.ts';
import { markerMeaning } from '../lib/markers.ts';
import type { Column } from './table.tsx';

/** The class and method first, as they tell functions apart; the package after, where it can be cut. */
export function FunctionName({ name, kind }: { name: string; kind: FrameKind }): ReactNode {
  const start = isJava(name, kind) ? classStart(name) : 0;
  return (
    <span className="function-name" title={markerMeaning(name) ?? name}>
      {name.slice(start)}
      {start > 0 && <span className="package"> {name.slice(0, start - 1)}</span>}
    </span>
  );
}

export function Swatch({ color }: { color: string }): ReactNode {
  return <span className="swatch" style={{ background: color }} />;
}

function Bar({ part, all }: { part: number; all: number }): ReactNode {
  return (
    <span className="bar">
      <span style={{ width: `${all > 0 ? Math.min(100, (part / all) * 100) : 0}%` }} />
    </span>
  );
}

/** A column of weights in their unit, each with its share of `all` over a bar. */
export function weightColumn<Row>(
  title: string,
  weightOf: (row: Row) => number,
  all: number,
  unit: string,
): Column<Row> {
  const cell = (row: Row): ReactNode => (
    <span className="weight">
      <span className="muted">{formatWeight(weightOf(row), unit)}</span>{' '}
      <span className="share">
        <Bar part={weightOf(row)} all={all} />
        <span>{formatShare(weightOf(row), all)}</span>
      </span>
    </span>
  );
  return { title, cell, width: 128, isNumeric: true };
}

/** A column of each row's total as a rate over the whole range. */
export function averageColumn<Row extends { total: number }>(rate: Rate, range: TimeRange): Column<Row> {
  return {
    title: `Avg. ${rate.shortTitle.toLowerCase()}`,
    width: 96,
    isNumeric: true,
    hint: 'Average over the range',
    cell: ({ total }) => rate.formatBare(rate.of(total, durationOf(range))),
  };
}

/** A trend with no axes, from zero to its own peak. */
export function Sparkline({ values, color }: { values: number[]; color?: string }): ReactNode {
  const top = Math.max(...values) || 1;
  const steps = values
    .map((value, index) => `${index ? 'L' : 'M'}${index} ${(20 - (value / top) * 19).toFixed(1)}h1`)
    .join('');
  return (
    <svg
      className="sparkline"
      viewBox={`0 0 ${values.length} 21`}
      preserveAspectRatio="none"
      style={{ color }}
      role="img"
      aria-label="Trend"
    >
      {values.length > 0 && <path className="area" d={`${steps}V21H0Z`} />}
      <path className="line" d={steps} />
    </svg>
  );
}

export function Age({ timeMs, nowMs }: { timeMs: number; nowMs: number }): ReactNode {
  return timeMs > 0 ? (
    <span title={formatDateTime(timeMs)}>{formatAge(timeMs, nowMs)}</span>
  ) : (
    <span className="muted">–</span>
  );
}

/** A cell of two lines: a fact, and a quieter one about it. */
export function Pair({ children, note }: { children: ReactNode; note: string }): ReactNode {
  return (
    <>
      <div className="clip">{children}</div>
      <div className="note clip" title={note}>
        {note}
      </div>
    </>
  );
}
