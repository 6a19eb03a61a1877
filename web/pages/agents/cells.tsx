import type { ReactNode } from 'react';
import type { AgentHost, JvmState } from '../../../services/query/api/agents.ts';
import { formatAge, formatCount, formatDateTime } from '../../lib/format.ts';

export const STATES: Record<JvmState | AgentHost['state'], { title: string; tone: string }> = {
  profiled: { title: 'Profiled', tone: 'good' },
  'switched-off': { title: 'Switched off', tone: 'warn' },
  'not-profiled': { title: 'Not profiled', tone: 'warn' },
  ended: { title: 'Ended', tone: '' },
  'ended-abruptly': { title: 'Ended abruptly', tone: 'bad' },
  unknown: { title: 'Unknown', tone: 'warn' },
  reporting: { title: 'Reporting', tone: 'good' },
  stopped: { title: 'Stopped', tone: '' },
  silent: { title: 'Silent', tone: 'bad' },
};

export function countText(shown: number, all: number): string {
  return shown < all ? `the first ${formatCount(shown)} of ${formatCount(all)}` : formatCount(all);
}

export function StateBadge({ state }: { state: keyof typeof STATES }): ReactNode {
  return <span className={`badge ${STATES[state].tone}`}>{STATES[state].title}</span>;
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
