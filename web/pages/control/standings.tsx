import type { ReactNode } from 'react';
import type { Reach, Standing, SteeredJvm } from '../../../services/query/api/rules-schema.ts';
import { Empty } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { formatCount } from '../../lib/format.ts';

const STANDINGS: Record<Standing, { title: string; tone: string; foreseen?: string }> = {
  applied: { title: 'applied', tone: 'good' },
  pending: { title: 'pending', tone: '', foreseen: 'matches' },
  refused: { title: 'refused', tone: 'bad', foreseen: 'will refuse' },
  cannot: { title: 'not reached', tone: 'bad' },
  unknown: { title: 'unknown', tone: 'warn' },
  overridden: { title: 'overridden', tone: '' },
  'switched-off': { title: 'switched off', tone: 'warn' },
};

export function Standings({ standings }: Pick<Reach, 'standings'>): ReactNode {
  if (standings.length === 0) return <span className="muted">None running</span>;
  return (
    <div className="badges">
      {standings.map(({ standing, jvms }) => (
        <span key={standing} className={`badge ${STANDINGS[standing].tone}`}>
          {formatCount(jvms)} {STANDINGS[standing].title}
        </span>
      ))}
    </div>
  );
}

export function ReachTable({ reach, isPreview = false }: { reach: Reach; isPreview?: boolean }): ReactNode {
  if (reach.jvmCount === 0) return <Empty title="No running JVM matches">It holds for those that start later.</Empty>;
  const columns: Column<SteeredJvm>[] = [
    {
      title: 'JVM',
      cell: ({ service, hostName, pid }) => (
        <div className="wrap">
          {service}
          <div className="note">
            {hostName} · pid {pid}
          </div>
        </div>
      ),
    },
    { title: 'Samples now', isOptional: true, width: 130, cell: ({ types }) => types.join(' ') || '–' },
    {
      title: 'Standing',
      width: 108,
      cell: ({ standing }) => (
        <span className={`badge ${STANDINGS[standing].tone}`}>
          {(isPreview && STANDINGS[standing].foreseen) || STANDINGS[standing].title}
        </span>
      ),
    },
    { title: 'Why', cell: ({ reason }) => <div className="wrap">{reason}</div> },
  ];
  return (
    <Table
      columns={columns}
      rows={reach.jvms}
      keyOf={({ hostName, pid, instance }) => `${hostName} ${pid} ${instance}`}
    />
  );
}
