import type { ReactNode } from 'react';
import type { AgentHost, AgentsAnswer } from '../../../services/query/api/agents-schema.ts';
import { Age, Pair } from '../../components/cells.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { formatAge, formatCount, formatWeight, plural } from '../../lib/format.ts';
import { change } from '../../lib/location.ts';
import { StateBadge } from './state-badge.tsx';

function Loss({ windows, samples }: { windows: number; samples: number }): ReactNode {
  if (windows === 0) return '0';
  return (
    <Pair note={plural(samples, 'sample')}>
      <span className="error">{plural(windows, 'window')}</span>
    </Pair>
  );
}

export function HostTable({ answer: { hosts, nowMs } }: { answer: AgentsAnswer }): ReactNode {
  const columns: Column<AgentHost>[] = [
    {
      title: 'Host',
      width: 164,
      cell: (host) => (
        <Pair note={`daemon ${host.daemonVersion}${host.transient ? ' · temporary' : ''}`}>
          <button
            type="button"
            className="plain strong wrap"
            title="Show only its JVMs"
            onClick={() => change({ host: host.id })}
          >
            {host.name}
          </button>
        </Pair>
      ),
    },
    { title: 'State', width: 124, cell: ({ state }) => <StateBadge state={state} /> },
    {
      title: 'Spool',
      width: 164,
      hint: 'Windows that await delivery',
      cell: (host) => (
        <Pair note={`${formatWeight(host.spoolBytes, 'bytes')} of ${formatWeight(host.spoolLimitBytes, 'bytes')}`}>
          {plural(host.spoolWindows, 'window')}
        </Pair>
      ),
    },
    {
      title: 'JVMs',
      width: 180,
      cell: (host) =>
        `${formatCount(host.jvms)}${host.omittedJvms ? `, and ${formatCount(host.omittedJvms)} not listed` : ''}`,
    },
    {
      title: 'Last report',
      width: 96,
      isNumeric: true,
      cell: (host) => <Age timeMs={host.lastSeenMs} nowMs={nowMs} />,
    },
    {
      title: 'Set aside',
      width: 124,
      isNumeric: true,
      hint: 'Damaged or rejected',
      cell: (host) => <Loss windows={host.setAsideWindows} samples={host.setAsideSamples} />,
    },
    {
      title: 'Dropped',
      width: 124,
      isNumeric: true,
      hint: 'Deleted from a full spool, or too old for the server',
      cell: (host) => <Loss windows={host.droppedWindows} samples={host.droppedSamples} />,
    },
    {
      title: 'Notes',
      cell: ({ reason, lastProblem, lastProblemMs }) => {
        const problem = lastProblem && `${lastProblem} (${formatAge(lastProblemMs, nowMs)})`;
        return <div className="wrap">{[reason, problem].filter(Boolean).join('\n')}</div>;
      },
    },
  ];
  return <Table columns={columns} rows={hosts} keyOf={({ id }) => id} />;
}
