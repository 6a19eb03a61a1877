import type { ReactNode } from 'react';
import { NOT_SELECTED } from '../../../profile/jvm-description.ts';
import { INSTANCE_LABEL, SERVICE_LABEL } from '../../../profile/labels.ts';
import type { AgentJvm, AgentsAnswer } from '../../../services/query/api/agents-schema.ts';
import { Age, Pair } from '../../components/cells.tsx';
import { Link } from '../../components/link.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { formatAge, formatCount, formatShare } from '../../lib/format.ts';
import type { Changes } from '../../lib/location.ts';
import { narrowed } from '../../lib/query-text.ts';
import { StateBadge } from './state-badge.tsx';

/** A link to one run: to its recent past, or to all its life if it has ended. */
function runOf({ service, instance, startMs, endMs }: AgentJvm): Changes {
  const q = narrowed('cpu', [
    [SERVICE_LABEL, service],
    [INSTANCE_LABEL, instance],
  ]);
  return endMs > 0 && startMs > 0
    ? { q, from: String(startMs), to: String(endMs + 1000) }
    : { q, from: undefined, to: undefined };
}

function notesOf(jvm: AgentJvm): string {
  const lost = jvm.lostSeconds > 0 ? `Up to ${Math.ceil(jvm.lostSeconds)} s were lost.` : '';
  const attach = jvm.reason === NOT_SELECTED ? `To profile it now, run on its host: fleetflame attach ${jvm.pid}` : '';
  return [jvm.reason, attach, lost, jvm.modeReason, ...jvm.warnings].filter(Boolean).join('\n');
}

export function JvmTable({ answer: { jvms, nowMs } }: { answer: AgentsAnswer }): ReactNode {
  const columns: Column<AgentJvm>[] = [
    {
      title: 'Service',
      width: 164,
      cell: (jvm) => (
        <Pair note={[jvm.version, jvm.command].filter(Boolean).join(' · ')}>
          {jvm.instance ? (
            <Link to="/explore" changes={runOf(jvm)} className="strong wrap">
              {jvm.service}
            </Link>
          ) : (
            jvm.service || '–'
          )}
        </Pair>
      ),
    },
    {
      title: 'State',
      width: 124,
      cell: ({ state, types }) => (
        <Pair note={types.join(' ')}>
          <StateBadge state={state} />
        </Pair>
      ),
    },
    {
      title: 'Host',
      width: 150,
      cell: (jvm) => (
        <Pair note={`pid ${jvm.pid}`}>
          <span className="wrap">{jvm.hostName}</span>
        </Pair>
      ),
    },
    {
      title: 'Mode',
      isOptional: true,
      width: 184,
      cell: (jvm) => (
        <Pair
          note={[jvm.javaVersion && `Java ${jvm.javaVersion}`, jvm.agentVersion && `agent ${jvm.agentVersion}`]
            .filter(Boolean)
            .join(' · ')}
        >
          {jvm.mode || '–'}
          {jvm.attachedLate && ', attached late'}
        </Pair>
      ),
    },
    {
      title: 'Last window',
      width: 136,
      isNumeric: true,
      cell: (jvm) => (
        <Pair note={jvm.startMs ? `started ${formatAge(jvm.startMs, nowMs)}` : ''}>
          <Age timeMs={jvm.lastWindowMs} nowMs={nowMs} />
        </Pair>
      ),
    },
    { title: 'Samples', isOptional: true, width: 84, isNumeric: true, cell: ({ samples }) => formatCount(samples) },
    {
      title: 'Failed',
      isOptional: true,
      width: 76,
      isNumeric: true,
      hint: 'Samples whose stack could not be walked',
      cell: (jvm) => (
        <Pair note={jvm.failedSamples ? formatShare(jvm.failedSamples, jvm.samples) : ''}>
          {formatCount(jvm.failedSamples)}
        </Pair>
      ),
    },
    {
      title: 'Dropped',
      width: 76,
      isNumeric: true,
      hint: 'Samples lost outright',
      cell: ({ droppedSamples }) => (
        <span className={droppedSamples ? 'error' : ''}>{formatCount(droppedSamples)}</span>
      ),
    },
    { title: 'Notes', cell: (jvm) => <div className="wrap">{notesOf(jvm)}</div> },
  ];
  return (
    <Table columns={columns} rows={jvms} keyOf={(jvm) => `${jvm.hostId} ${jvm.pid} ${jvm.instance} ${jvm.startMs}`} />
  );
}
