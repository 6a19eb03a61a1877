import type { ReactNode } from 'react';
import type { FrameKind } from '../../profile/model.ts';
import type { Basis } from '../../services/query/api/common.ts';
import { durationOf, formatAge, formatDateTime, formatShare, formatWeight, hasRate, type Rate } from '../lib/format.ts';
import { markerMeaning, splitName } from '../lib/frame-names.ts';
import type { Column } from './table.tsx';

/** The class and method first, whole, as they tell functions apart. The package follows if it fits. */
export function FunctionName({ name, kind, suffix }: { name: string; kind: FrameKind; suffix?: string }): ReactNode {
  const { short, packageName, method } = splitName(name, kind);
  return (
    <span className="function-name" title={markerMeaning(name) ?? name}>
      <span className="whole-name">
        {short.slice(0, short.length - method.length)}
        {method && <wbr />}
        {method}
        {suffix && <span className="muted">{suffix}</span>}
      </span>
      {packageName && (
        <span className="package">
          <span> {packageName}</span>
        </span>
      )}
    </span>
  );
}

export function Swatch({ color }: { color: string }): ReactNode {
  return <span className="swatch" style={{ background: color }} />;
}

function barOf(part: number, all: number): string {
  const percent = all > 0 ? Math.min(100, (part / all) * 100).toFixed(1) : 0;
  return `linear-gradient(90deg, var(--bar) ${percent}%, transparent 0)`;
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
      <span className="share" style={{ backgroundImage: barOf(weightOf(row), all) }}>
        {formatShare(weightOf(row), all)}
      </span>
    </span>
  );
  return { title, cell, isNumeric: true };
}

/** A column of each row's total as a rate over the whole range. */
export function averageColumn<Row extends { total: number }>(query: string, rate: Rate, range: Basis): Column<Row> {
  return {
    title: `Avg. ${rate.shortTitle.toLowerCase()}`,
    isNumeric: true,
    hint: 'Average over the range',
    cell: ({ total }) => (hasRate(query, range) ? rate.formatBare(rate.of(total, durationOf(range))) : '–'),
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
