import { useMutation, useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { FINDING_KINDS } from '../../profile/findings/findings.ts';
import { type Channel, type ChannelFormat, FLAG_CHANNEL } from '../../profile/findings/notifications.ts';
import type { ChannelList, TestAnswer } from '../../services/query/api/findings-schema.ts';
import { Card } from '../components/card.tsx';
import { type Option, Segmented } from '../components/controls.tsx';
import { ConfirmDialog, FormDialog } from '../components/dialog.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { apiUrl, refreshAll, request } from '../lib/api.ts';
import { formatDateTime } from '../lib/format.ts';
import { useTitle } from '../lib/hooks.ts';
import { useChange } from './control/control-api.ts';

const REFRESH_MS = 10_000;
const FORMATS: Record<ChannelFormat, { title: string; url: string }> = {
  chat: { title: 'Chat', url: 'An incoming webhook of Slack, Mattermost or Google Chat' },
  teams: { title: 'Teams', url: 'The URL of a workflow that posts webhook requests to a channel' },
  alertmanager: { title: 'Alertmanager', url: 'http://alertmanager:9093' },
  json: { title: 'JSON', url: 'Any receiver of JSON' },
};
const FORMAT_OPTIONS = Object.entries(FORMATS).map(([format, { title }]) => [format, title] as Option<ChannelFormat>);

const routeOf = (name: string): string => `channels/${encodeURIComponent(name)}`;

interface EditorProps {
  /** Without it, a new one is made. */
  channel?: Channel;
  takenNames?: string[];
  onClose(): void;
}

function ChannelEditor({ channel, takenNames = [], onClose }: EditorProps): ReactNode {
  const services = channel?.services.join(', ') ?? '';
  const [texts, setTexts] = useState({ name: channel?.name ?? '', url: '', authorization: '', services });
  const [format, setFormat] = useState(channel?.format ?? 'chat');
  const [kinds, setKinds] = useState<string[]>(channel?.kinds.length ? channel.kinds : FINDING_KINDS);
  const [dropsHeader, setDropsHeader] = useState(false);
  const [fault, setFault] = useState<Error | null>(null);
  const saving = useChange(onClose);
  const keepsHeader = channel?.hasAuthorization && !texts.url;

  function save(): void {
    const name = texts.name.trim();
    const problem = takenNames.includes(name) ? 'A channel has that name already.' : !kinds.length && 'Choose a kind.';
    setFault(problem ? new Error(problem) : null);
    if (problem) return;
    const body = {
      format,
      url: texts.url || undefined,
      authorization: texts.authorization || (dropsHeader ? '' : undefined),
      services: texts.services.split(',').filter((service) => service.trim()),
      kinds: kinds.length === FINDING_KINDS.length ? [] : kinds,
    };
    saving.send({ method: 'PUT', route: routeOf(name), body });
  }

  const field = (name: keyof typeof texts, label: string, placeholder: string, required = false): ReactNode => (
    <label>
      {label}
      <input
        type={name === 'authorization' ? 'password' : 'text'}
        autoComplete={name === 'authorization' ? 'new-password' : 'off'}
        spellCheck={false}
        required={required}
        placeholder={placeholder}
        value={texts[name]}
        onChange={({ target }) => setTexts({ ...texts, [name]: target.value })}
      />
    </label>
  );
  return (
    <FormDialog
      title={channel ? `Change ${channel.name}` : 'Add a channel'}
      submit="Save"
      request={{ ...saving, error: fault ?? saving.error }}
      onSubmit={save}
      onClose={onClose}
    >
      {!channel && field('name', 'Name', 'payments-team', true)}
      <div className="toolbar">
        <Segmented label="Format" value={format} options={FORMAT_OPTIONS} onChange={(next) => setFormat(next)} />
      </div>
      {field('url', 'URL', channel ? `Unchanged: ${channel.origin}/…` : FORMATS[format].url, !channel)}
      {field('authorization', 'Authorization header', keepsHeader ? 'Unchanged' : 'Optional, such as Bearer TOKEN')}
      {keepsHeader && (
        <label className="check">
          <input type="checkbox" checked={dropsHeader} onChange={({ target }) => setDropsHeader(target.checked)} />
          Remove the stored header
        </label>
      )}
      <p className="note">The URL and the header are never shown again.</p>
      {field('services', 'Services', 'All, or such as checkout, payments-*')}
      <fieldset className="toolbar" aria-label="Kinds">
        {FINDING_KINDS.map((kind) => (
          <label key={kind} className="check">
            <input
              type="checkbox"
              checked={kinds.includes(kind)}
              onChange={({ target }) => setKinds(target.checked ? [...kinds, kind] : kinds.filter((k) => k !== kind))}
            />
            {kind}
          </label>
        ))}
      </fieldset>
    </FormDialog>
  );
}

function Outcome({ channel: { deliveredMs, failedMs, failure } }: { channel: Channel }): ReactNode {
  const isFailing = failedMs !== null && failedMs > (deliveredMs ?? 0);
  return (
    <>
      {deliveredMs === null && failedMs === null && <p className="note">Nothing has been sent yet.</p>}
      {deliveredMs !== null && <p className="note">Last delivered at {formatDateTime(deliveredMs)}</p>}
      {failedMs !== null && (
        <p className={isFailing ? 'error' : 'note'}>
          Last failed at {formatDateTime(failedMs)}: {failure}
        </p>
      )}
    </>
  );
}

function ChannelRow({ channel }: { channel: Channel }): ReactNode {
  const { name, format, origin, hasAuthorization, services, kinds } = channel;
  const [dialog, setDialog] = useState<'edit' | 'delete'>();
  const close = (): void => setDialog(undefined);
  const deleting = useChange(close);
  const remove = (): void => deleting.send({ method: 'DELETE', route: routeOf(name) });
  const test = useMutation({
    mutationFn: () => request<TestAnswer>(apiUrl(`${routeOf(name)}/test`), { method: 'POST' }),
    onSettled: () => refreshAll(),
  });
  const testFailure = test.error?.message ?? test.data?.failure;
  return (
    <li className="channel" aria-label={name}>
      <div>
        <p>
          <strong>{name}</strong> <span className="badge">{FORMATS[format].title}</span>{' '}
          <span className="muted">
            {origin}
            {hasAuthorization && ', with a header'}
          </span>
        </p>
        <p>
          {kinds.join(', ') || 'All kinds'} of {services.join(', ') || 'all services'}
        </p>
        <Outcome channel={channel} />
        {testFailure && testFailure !== channel.failure && <p className="error">{testFailure}</p>}
      </div>
      <span role="status">
        {test.data?.isDelivered && <span className="badge good">Delivered</span>}
        {testFailure && <span className="badge bad">Failed</span>}
      </span>
      <button type="button" className="small" disabled={test.isPending} onClick={() => test.mutate()}>
        {test.isPending ? 'Sending…' : 'Send a test'}
      </button>
      {name !== FLAG_CHANNEL && (
        <>
          <button type="button" className="small" onClick={() => setDialog('edit')}>
            Change…
          </button>
          <button type="button" className="small" onClick={() => setDialog('delete')}>
            Delete…
          </button>
        </>
      )}
      {dialog === 'edit' && <ChannelEditor channel={channel} onClose={close} />}
      {dialog === 'delete' && (
        <ConfirmDialog title={`Delete ${name}?`} submit="Delete" request={deleting} onSubmit={remove} onClose={close}>
          <p>No more findings are sent there, and its URL is forgotten.</p>
        </ConfirmDialog>
      )}
    </li>
  );
}

export function NotificationsPage(): ReactNode {
  useTitle('Notifications');
  const [isAdding, setAdding] = useState(false);
  const result = useQuery({
    queryKey: ['channels'],
    queryFn: ({ signal }) => request<ChannelList>(apiUrl('channels'), { signal }),
    refetchInterval: REFRESH_MS,
  });
  return (
    <Card
      title="Notifications"
      note="where findings are sent"
      className="narrow"
      actions={
        result.data && (
          <button type="button" onClick={() => setAdding(true)}>
            Add a channel…
          </button>
        )
      }
    >
      <Loaded result={result}>
        {({ channels }) =>
          channels.length === 0 ? (
            <Empty title="Findings are sent nowhere">
              <p>Add a channel for Slack, Mattermost, Google Chat, Teams, Alertmanager or any receiver of JSON.</p>
            </Empty>
          ) : (
            <ul>
              {channels.map((channel) => (
                <ChannelRow key={channel.name} channel={channel} />
              ))}
            </ul>
          )
        }
      </Loaded>
      {isAdding && (
        <ChannelEditor takenNames={result.data?.channels.map(({ name }) => name)} onClose={() => setAdding(false)} />
      )}
    </Card>
  );
}
