import { type ReactNode, useState } from 'react';
import type { AgentsAnswer, AttachRefusal } from '../../../services/query/api/agents-schema.ts';
import { ForAdmins } from '../../access/sign-in.tsx';
import { Card } from '../../components/card.tsx';
import { Age, Pair } from '../../components/cells.tsx';
import { ConfirmDialog } from '../../components/dialog.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useChange } from '../control/control-api.ts';

function AllowDialog({ service, onClose }: { service: string; onClose(): void }): ReactNode {
  const allowing = useChange(onClose);
  const allow = (): void =>
    allowing.send({ method: 'DELETE', route: `services/${encodeURIComponent(service)}/attach-refusal` });
  return (
    <ConfirmDialog
      title={`Attach to ${service} again?`}
      submit="Allow"
      request={allowing}
      onSubmit={allow}
      onClose={onClose}
    >
      <p>Daemons will attach to its JVMs, and this evidence is cleared. If the cause remains, another JVM may die.</p>
    </ConfirmDialog>
  );
}

export function AttachRefusals({ answer: { attachRefusals, nowMs } }: { answer: AgentsAnswer }): ReactNode {
  const [asked, setAsked] = useState<string>();
  const columns: Column<AttachRefusal>[] = [
    { title: 'Service', width: 164, cell: ({ service }) => <span className="strong">{service}</span> },
    {
      title: 'Host',
      width: 164,
      cell: ({ hostName, pid, javaVersion }) => (
        <Pair note={`pid ${pid}${javaVersion && ` · Java ${javaVersion}`}`}>{hostName}</Pair>
      ),
    },
    { title: 'Reported', width: 96, cell: ({ atMs }) => <Age timeMs={atMs} nowMs={nowMs} /> },
    { title: 'Evidence', cell: ({ evidence }) => <div className="wrap">{evidence}</div> },
    {
      title: '',
      width: 140,
      cell: ({ service }) => (
        <ForAdmins>
          <button type="button" aria-label={`Allow attaching to ${service}`} onClick={() => setAsked(service)}>
            Allow attaching
          </button>
        </ForAdmins>
      ),
    },
  ];
  return (
    <Card
      title="A JVM died during an attach"
      note="No daemon attaches to these services until you allow it. JVMs that start with -agentpath are still profiled"
      className="roomy capped stacked"
    >
      <Table columns={columns} rows={attachRefusals} keyOf={({ service }) => service} />
      {asked && <AllowDialog service={asked} onClose={() => setAsked(undefined)} />}
    </Card>
  );
}
