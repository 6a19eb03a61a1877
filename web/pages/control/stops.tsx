import { type ReactNode, useId, useState } from 'react';
import { EVERY_SERVICE, scopeName } from '../../../profile/control/rules.ts';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import type { RulesAnswer } from '../../../services/query/api/rules-schema.ts';
import { ForAdmins, useOwnServices } from '../../access/sign-in.tsx';
import { Card } from '../../components/card.tsx';
import { Age } from '../../components/cells.tsx';
import { Segmented } from '../../components/controls.tsx';
import { ConfirmDialog } from '../../components/dialog.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useApi } from '../../lib/api.ts';
import { formatDateTime } from '../../lib/format.ts';
import { change, useParameter } from '../../lib/location.ts';
import { requiredValue } from '../../lib/query-text.ts';
import { useChange } from './control-api.ts';
import { Standings } from './standings.tsx';

type Stop = RulesAnswer['stops'][number];

const SCOPES = [
  ['service', 'One service'],
  ['fleet', 'The whole fleet'],
] as const;

function StopDialog({ onClose }: { onClose(): void }): ReactNode {
  const listId = useId();
  const [scope, setScope] = useState<(typeof SCOPES)[number][0]>('service');
  const ownServices = useOwnServices();
  const [name, setName] = useState(requiredValue(useParameter('q'), SERVICE_LABEL) ?? ownServices?.[0] ?? '');
  const [note, setNote] = useState('');
  const known = useApi('labels', { name: SERVICE_LABEL, search: name }).data?.labels[0]?.values ?? [];
  const service = scope === 'fleet' ? EVERY_SERVICE : name.trim();
  const stopping = useChange(() => {
    change({ stop: service, rule: undefined });
    onClose();
  });
  const stop = (): void =>
    stopping.send({ method: 'PUT', route: 'sampling', body: { service, sampling: 'off', note } });
  return (
    <ConfirmDialog title="Stop sampling" submit="Stop" request={stopping} onSubmit={stop} onClose={onClose}>
      <p className="muted">
        Every type and probe stops within seconds, and stays off across restarts until it is resumed. Clients that push
        profiles by themselves are not reached.
      </p>
      {!ownServices && (
        <div className="toolbar">
          <Segmented label="Scope" value={scope} options={SCOPES} onChange={(next) => setScope(next)} />
        </div>
      )}
      {scope === 'service' && (
        <label>
          Service
          <input required list={listId} value={name} onChange={({ target }) => setName(target.value)} />
        </label>
      )}
      <datalist id={listId}>
        {(ownServices ?? known).map((value) => (
          <option key={value} value={value} />
        ))}
      </datalist>
      <label>
        Note
        <input
          maxLength={500}
          placeholder="Why; shown on every page"
          value={note}
          onChange={({ target }) => setNote(target.value)}
        />
      </label>
    </ConfirmDialog>
  );
}

function ResumeDialog({ stop: { service, fromMs, note }, onClose }: { stop: Stop; onClose(): void }): ReactNode {
  const resuming = useChange(onClose);
  const resume = (): void => resuming.send({ method: 'PUT', route: 'sampling', body: { service, sampling: 'on' } });
  const title = `Resume sampling for ${scopeName(service)}?`;
  return (
    <ConfirmDialog title={title} submit="Resume" request={resuming} onSubmit={resume} onClose={onClose}>
      <p>
        It was switched off at {formatDateTime(fromMs)}
        {note ? `: ${note}` : '.'}
      </p>
    </ConfirmDialog>
  );
}

export function StopsCard({ answer: { stops, nowMs } }: { answer: RulesAnswer }): ReactNode {
  const [isAsking, setAsking] = useState(false);
  const shown = useParameter('stop');
  const [resuming, setResuming] = useState<Stop>();
  const whereOn = useOwnServices() ? 'is on for your services' : 'is on everywhere';
  const columns: Column<Stop>[] = [
    {
      title: 'Switched off for',
      cell: ({ service }) => (
        <button
          type="button"
          className="plain strong wrap"
          title="Show its JVMs"
          onClick={() => change({ stop: service, rule: undefined })}
        >
          {scopeName(service)}
        </button>
      ),
    },
    { title: 'Since', isOptional: true, width: 110, cell: ({ fromMs }) => <Age timeMs={fromMs} nowMs={nowMs} /> },
    {
      title: 'JVMs',
      cell: ({ standings, isKnown }) =>
        isKnown ? <Standings standings={standings} /> : <span className="badge bad">Unknown service</span>,
    },
    { title: 'Note', isOptional: true, width: 220, cell: ({ note }) => <div className="wrap">{note}</div> },
    {
      title: '',
      width: 96,
      isNumeric: true,
      cell: (stop) => (
        <ForAdmins service={stop.service}>
          <button type="button" className="small" onClick={() => setResuming(stop)}>
            Resume
          </button>
        </ForAdmins>
      ),
    },
  ];
  return (
    <Card
      title="Sampling"
      note={stops.length === 0 ? whereOn : 'A stop outranks every rule'}
      className="roomy capped"
      actions={
        <ForAdmins>
          <button type="button" onClick={() => setAsking(true)}>
            Stop sampling…
          </button>
        </ForAdmins>
      }
    >
      {stops.length > 0 && (
        <Table
          columns={columns}
          rows={stops}
          keyOf={({ service }) => service}
          isCurrent={({ service }) => service === shown}
        />
      )}
      {resuming && (
        <ResumeDialog
          stop={stops.find(({ service }) => service === resuming.service) ?? resuming}
          onClose={() => setResuming(undefined)}
        />
      )}
      {isAsking && <StopDialog onClose={() => setAsking(false)} />}
    </Card>
  );
}
