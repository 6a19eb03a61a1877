import { Pencil, Plus, Trash2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { describeSettings } from '../../../profile/control/rules.ts';
import type { Rule, RulesAnswer } from '../../../services/query/api/rules-schema.ts';
import { ForAdmins } from '../../access/sign-in.tsx';
import { Card } from '../../components/card.tsx';
import { IconButton } from '../../components/controls.tsx';
import { ConfirmDialog } from '../../components/dialog.tsx';
import { Link } from '../../components/link.tsx';
import { Empty } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { formatAge, formatDateTime } from '../../lib/format.ts';
import { change, useParameter } from '../../lib/location.ts';
import { useChange } from './control-api.ts';
import { RuleEditor } from './rule-editor.tsx';
import { Standings } from './standings.tsx';

function Expiry({ expiresMs, nowMs }: { expiresMs: number | null; nowMs: number }): ReactNode {
  if (expiresMs === null) return <span className="muted">Never</span>;
  return <span title={formatDateTime(expiresMs)}>{formatAge(nowMs, expiresMs).replace(/(.*) ago/, 'in $1')}</span>;
}

function Settings({ rule }: { rule: Rule }): ReactNode {
  return (
    <div className="wrap">
      {describeSettings(rule).join(', ')}{' '}
      {rule.probes.length > 0 && (
        <Link to="/calls" changes={{ q: `calls${rule.selector}` }} className="see-also">
          See the calls
        </Link>
      )}
    </div>
  );
}

function RemoveDialog({ rule, onClose }: { rule: Rule; onClose(): void }): ReactNode {
  const { id, revision, selector, note } = rule;
  const removing = useChange(onClose);
  const remove = (): void => removing.send({ method: 'DELETE', route: `rules/${id}`, parameters: { revision } });
  return (
    <ConfirmDialog title={`Remove rule ${id}?`} submit="Remove" request={removing} onSubmit={remove} onClose={onClose}>
      <p>
        <code>{selector}</code>: {describeSettings(rule).join(', ')}
      </p>
      {note && <p className="muted">{note}</p>}
    </ConfirmDialog>
  );
}

export function RulesCard({ answer: { rules, nowMs } }: { answer: RulesAnswer }): ReactNode {
  const [editing, setEditing] = useState<{ rule?: Rule }>();
  const shownId = Number(useParameter('rule'));
  const [removing, setRemoving] = useState<Rule>();
  const columns: Column<Rule>[] = [
    { title: 'Rule', isNumeric: true, cell: ({ id }) => id },
    {
      title: 'Selector',
      cell: ({ id, selector }) => (
        <button
          type="button"
          className="plain mono wrap"
          title="Show its JVMs"
          onClick={() => change({ rule: String(id), stop: undefined })}
        >
          {selector}
        </button>
      ),
    },
    { title: 'Sets', cell: (rule) => <Settings rule={rule} /> },
    {
      title: 'Expires',
      isOptional: true,
      width: 110,
      cell: ({ expiresMs }) => <Expiry expiresMs={expiresMs} nowMs={nowMs} />,
    },
    { title: 'JVMs', width: 130, cell: ({ standings }) => <Standings standings={standings} /> },
    { title: 'Note', isOptional: true, width: 220, cell: ({ note }) => <div className="wrap">{note}</div> },
    {
      title: '',
      width: 84,
      cell: (rule) => (
        <ForAdmins>
          <div className="actions">
            <IconButton
              icon={Pencil}
              label={`Change rule ${rule.id}`}
              className="quiet"
              onClick={() => setEditing({ rule })}
            />
            <IconButton
              icon={Trash2}
              label={`Remove rule ${rule.id}`}
              className="quiet"
              onClick={() => setRemoving(rule)}
            />
          </div>
        </ForAdmins>
      ),
    },
  ];
  return (
    <Card
      title="Rules"
      note="The upper rule wins each setting; probes add up"
      className="roomy capped stacked"
      actions={
        <ForAdmins>
          <button type="button" className="primary" onClick={() => setEditing({})}>
            <Plus /> New rule
          </button>
        </ForAdmins>
      }
    >
      {rules.length > 0 ? (
        <Table columns={columns} rows={rules} keyOf={({ id }) => String(id)} isCurrent={({ id }) => id === shownId} />
      ) : (
        <Empty title="No rules">
          <p>JVMs follow their own options. A rule changes their types, intervals or probes with no restart.</p>
        </Empty>
      )}
      {editing && <RuleEditor rule={editing.rule} rules={rules} onClose={() => setEditing(undefined)} />}
      {removing && <RemoveDialog rule={removing} onClose={() => setRemoving(undefined)} />}
    </Card>
  );
}
