import { useIsFetching } from '@tanstack/react-query';
import { ChevronDown, Clock, RefreshCw, ZoomOut } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, type TimeRange } from '../../profile/time.ts';
import { refreshAll } from '../lib/api.ts';
import { resolveRange, serverNowMs } from '../lib/clock.ts';
import { durationOf, formatDateTime, formatRange } from '../lib/format.ts';
import { change, useParameter } from '../lib/location.ts';
import { shownTime, toApiEnd, toApiTime } from '../lib/typed-values.ts';
import { changeSelection, selectRange, useSelection } from '../lib/use-selection.ts';
import { IconButton, type Option } from './controls.tsx';
import { Popover } from './popover.tsx';

const PRESETS = new Map([
  ['now-5m', 'Last 5 minutes'],
  ['now-15m', 'Last 15 minutes'],
  ['now-1h', 'Last hour'],
  ['now-6h', 'Last 6 hours'],
  ['now-24h', 'Last 24 hours'],
  ['now-7d', 'Last 7 days'],
  ['now-30d', 'Last 30 days'],
]);
const REFRESH_MS = new Map([
  ['10s', 10 * SECOND_MS],
  ['1m', MINUTE_MS],
  ['5m', 5 * MINUTE_MS],
]);
const REFRESH_OPTIONS: Option[] = [
  ['', 'Auto'],
  ['off', 'Off'],
  ...[...REFRESH_MS.keys()].map((key): Option => [key, key]),
];

/** Long ranges change slowly and cost more, and past ones do not change. */
function automaticRefreshMs(range: TimeRange | undefined): number | undefined {
  if (!range || range.toMs < serverNowMs() - MINUTE_MS) return undefined;
  if (durationOf(range) < 2 * HOUR_MS) return 10 * SECOND_MS;
  return durationOf(range) < 2 * DAY_MS ? MINUTE_MS : 5 * MINUTE_MS;
}

function problemWith(from: string, to: string): string | undefined {
  if (resolveRange(from, to)) return undefined;
  const unread = [from, to].find((time) => !resolveRange('0', time));
  return unread === undefined
    ? 'From must be before To.'
    : `"${unread}" is not a time. Write now-2h, 14:23, 2030-01-31 or 2030-01-31 14:23.`;
}

function RangeForm({ close }: { close(): void }): ReactNode {
  const selection = useSelection();
  const [error, setError] = useState('');

  function apply(from: string, to: string): void {
    const problem = problemWith(from, to);
    setError(problem ?? '');
    if (problem) return;
    changeSelection({ from, to: to === 'now' ? undefined : to });
    close();
  }

  return (
    <div className="range-form">
      <form
        className="form"
        onSubmit={(event) => {
          event.preventDefault();
          const fields = new FormData(event.currentTarget);
          const from = toApiTime(String(fields.get('from')).trim());
          apply(from, toApiEnd(String(fields.get('to')).trim() || 'now', from));
        }}
      >
        <label>
          From
          <input name="from" defaultValue={shownTime(selection.from)} autoComplete="off" />
        </label>
        <label>
          To
          <input name="to" defaultValue={shownTime(selection.to)} autoComplete="off" />
        </label>
        <p className={error ? 'error' : 'note'} role="status">
          {error ||
            `Such as ${formatDateTime(Date.now()).slice(0, 16)}, 14:23 or now-2h. Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`}
        </p>
        <button type="submit" className="primary">
          Apply range
        </button>
      </form>
      <div className="menu">
        {[...PRESETS].map(([from, text]) => (
          <button key={from} type="button" aria-pressed={from === selection.from} onClick={() => apply(from, 'now')}>
            {text}
          </button>
        ))}
      </div>
    </div>
  );
}

export function RangePicker(): ReactNode {
  const { from, to } = useSelection();
  const range = resolveRange(from, to);
  const refresh = useParameter('refresh');
  const refreshMs = refresh === '' ? automaticRefreshMs(range) : REFRESH_MS.get(refresh);
  const isFetching = useIsFetching() > 0;
  const isRelative = /^now/.test(from) || to === 'now' || !range;
  const text =
    (to === 'now' && PRESETS.get(from)) || (isRelative ? `${shownTime(from)} to ${shownTime(to)}` : formatRange(range));

  useEffect(() => {
    if (!refreshMs) return;
    const timer = setInterval(() => document.hidden || refreshAll(), refreshMs);
    return () => clearInterval(timer);
  }, [refreshMs]);

  function zoomOut(): void {
    if (!range) return;
    const toMs = Math.max(range.toMs, Math.min(serverNowMs(), range.toMs + durationOf(range) / 2));
    selectRange({ fromMs: Math.max(0, toMs - 2 * durationOf(range)), toMs });
  }

  return (
    <div className="range-picker">
      <div className="joined range-choice">
        <Popover
          label="Time range"
          className="range-choice"
          button={
            <>
              <Clock />
              <span className="clip">{text}</span>
              <ChevronDown />
            </>
          }
        >
          {(close) => <RangeForm close={close} />}
        </Popover>
        <IconButton icon={ZoomOut} label="Double the range" className="zoom-out" onClick={zoomOut} />
      </div>
      <div className="joined">
        <IconButton icon={RefreshCw} label="Refresh now" className={isFetching ? 'busy' : ''} onClick={refreshAll} />
        <select
          aria-label="Auto-refresh"
          className="auto-refresh"
          title="Auto-refresh"
          value={refresh}
          onChange={(event) => change({ refresh: event.target.value })}
        >
          {REFRESH_OPTIONS.map(([value, name]) => (
            <option key={value} value={value}>
              {name}
            </option>
          ))}
        </select>
      </div>
    </div>
  );
}
