import { type ReactNode, useId, useState } from 'react';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { EVERY_SERVICE, scopeName } from '../../../profile/rules.ts';
import type { RulesAnswer } from '../../../services/query/api/rules.ts';
import { ForAdmins } from '../../access/sign-in.tsx';
import { Card } from '../../components/card.tsx';
import { Age } from '../../components/cells.tsx';
import { Segmented } from '../../components/controls.tsx';
import { FormDialog } from '../../components/dialog.tsx';
import { Warning } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useApi } from '../../lib/api.ts';
import { change, useParameter } from '../../lib/location.ts';
import { requiredValue } from '../../lib/selector.ts';
import { useChange } from './requests.ts';
import { Standings } from './standings.tsx';

type Stop = RulesAnswer['stops'][number];

const SCOPES = [
  ['service', 'One service'],
  ['fleet', 'The whole fleet'],
] as const;

function StopDialog({ onClose }: { onClose(): void }): ReactNode {
  const listId = useId();
  const [scope, setScope] = useState<(typeof SCOPES)[number][0]>('service');
  const [name, setName] = useState(requiredValue(useParameter('q'), SERVICE_LABEL) ?? '');
  const [note, setNote] = useState('');
  const known = useApi('labels', { name: SERVICE_LABEL, search: name }).data?.labels[0]?.values ?? [];
  const service = scope === 'fleet' ? EVERY_SERVICE : name.trim();
  const stopping = useChange(() => {
    change({ stop: service, rule: undefined });
    onClose();
  });
  const stop = (): void =>
    stopping.mutate({ method: 'PUT', route: 'sampling', body: { service, sampling: 'off', note } });
  return (
    <FormDialog title="Stop sampling" submit="Stop" onSubmit={stop} onClose={onClose}>
      <p className="muted">
        Every type and probe stops within seconds, and stays off across restarts until it is resumed.
      </p>
      <div className="toolbar">
        <Segmented label="Scope" value={scope} options={SCOPES} onChange={(next) => setScope(next)} />
      </div>
      {scope === 'service' && (
        <label>
          Service
          <input required list={listId} value={name} onChange={({ target }) => setName(target.value)} />
        </label>
      )}
      <datalist id={listId}>
        {known.map((value) => (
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
      {stopping.error && (
        <p className="error" role="alert">
          {stopping.error.message}
        </p>
      )}
    </FormDialog>
  );
}

export function StopsCard({ answer: { stops, nowMs } }: { answer: RulesAnswer }): ReactNode {
  const [isAsking, setAsking] = useState(false);
  const shown = useParameter('stop');
  const resuming = useChange(() => {});
  const columns: Column<Stop>[] = [
    {
      title: 'Switched off for',
      cell: ({ service }) => (
        <button
          type="button"
          className="plain strong"
          title="Show its JVMs"
          onClick={() => change({ stop: service, rule: undefined })}
        >
          {scopeName(service)}
        </button>
      ),
    },
    { title: 'Since', width: 110, cell: ({ fromMs }) => <Age timeMs={fromMs} nowMs={nowMs} /> },
    { title: 'JVMs', width: 250, cell: ({ standings }) => <Standings standings={standings} /> },
    { title: 'Note', width: 220, cell: ({ note }) => <div className="wrap">{note}</div> },
    {
      title: '',
      width: 140,
      isNumeric: true,
      cell: ({ service }) => (
        <ForAdmins service={service}>
          <button
            type="button"
            className="small"
            onClick={() => resuming.mutate({ method: 'PUT', route: 'sampling', body: { service, sampling: 'on' } })}
          >
            Resume
          </button>
        </ForAdmins>
      ),
    },
  ];
  return (
    <Card
      title="Sampling"
      note={stops.length === 0 ? 'is on everywhere' : 'A stop outranks every rule'}
      className="roomy capped"
      actions={
        <ForAdmins>
          <button type="button" onClick={() => setAsking(true)}>
            Stop sampling…
          </button>
        </ForAdmins>
      }
    >
      {resuming.error && <Warning>{resuming.error.message}</Warning>}
      {stops.length > 0 && (
        <Table
          columns={columns}
          rows={stops}
          keyOf={({ service }) => service}
          isCurrent={({ service }) => service === shown}
        />
      )}
      {isAsking && <StopDialog onClose={() => setAsking(false)} />}
    </Card>
  );
}
