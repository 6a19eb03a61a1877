import type { ReactNode } from 'react';
import type { AgentHost, JvmState } from '../../../services/query/api/agents-schema.ts';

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

export function StateBadge({ state }: { state: keyof typeof STATES }): ReactNode {
  return <span className={`badge ${STATES[state].tone}`}>{STATES[state].title}</span>;
}
