import { type ReactNode, useState } from 'react';
import { type Finding, type FindingState, furtherEffects } from '../../profile/findings/findings.ts';
import { SERVICE_LABEL } from '../../profile/labels.ts';
import { ForAdmins } from '../access/sign-in.tsx';
import { Card } from '../components/card.tsx';
import { Segmented, Select } from '../components/controls.tsx';
import { FormDialog } from '../components/dialog.tsx';
import { PathLink } from '../components/link.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { useLabelValues } from '../components/use-labels.ts';
import { useApi } from '../lib/api.ts';
import { formatAge, formatCount, formatDateTime } from '../lib/format.ts';
import { useTitle } from '../lib/hooks.ts';
import { change, useParameter } from '../lib/location.ts';
import { withLocalTimes } from '../lib/typed-values.ts';
import { useChange } from './control/control-api.ts';
import { DeadlockThreads } from './deadlock-threads.tsx';

const REFRESH_MS = 10_000;
const STATES = [
  ['', 'All'],
  ['open', 'Open'],
  ['muted', 'Muted'],
  ['ended', 'Ended'],
] as const;
const MUTES = [
  ['1h', 'An hour'],
  ['1d', 'A day'],
  ['7d', 'A week'],
  ['90d', '90 days'],
] as const;

function muteRoute({ service, id }: Finding): string {
  return `services/${encodeURIComponent(service)}/findings/${id}/mute`;
}

function MuteDialog({ finding, onClose }: { finding: Finding; onClose(): void }): ReactNode {
  const [span, setSpan] = useState<string>('7d');
  const muting = useChange(onClose);
  const mute = (): void => muting.send({ method: 'PUT', route: muteRoute(finding), body: { for: span } });
  return (
    <FormDialog title="Mute" submit="Mute" className="confirm" request={muting} onSubmit={mute} onClose={onClose}>
      <p>
        No channel hears of this finding, or of others in {finding.service} of the same kind and about{' '}
        <code>{finding.culprit || ('signal' in finding && finding.signal) || finding.type}</code>. They are still listed
        here.
      </p>
      <div className="toolbar">
        <Segmented label="For" value={span} options={MUTES} onChange={setSpan} />
      </div>
    </FormDialog>
  );
}

function MuteButton({ finding }: { finding: Finding }): ReactNode {
  const [isAsking, setAsking] = useState(false);
  const unmuting = useChange(() => {});
  const unmute = (): void => unmuting.send({ method: 'DELETE', route: muteRoute(finding) });
  return (
    <ForAdmins service={finding.service}>
      <button type="button" className="small" onClick={finding.mutedUntilMs ? unmute : () => setAsking(true)}>
        {finding.mutedUntilMs ? 'Unmute' : 'Mute…'}
      </button>
      {unmuting.error && (
        <span className="error" role="alert">
          {unmuting.error.message}
        </span>
      )}
      {isAsking && <MuteDialog finding={finding} onClose={() => setAsking(false)} />}
    </ForAdmins>
  );
}

function FindingRow({ finding }: { finding: Finding }): ReactNode {
  const { kind, title, sentence, foundMs, endedMs, mutedUntilMs, mutedBy, link, explainLink } = finding;
  const tone = endedMs || mutedUntilMs ? '' : kind === 'outlier' ? 'warn' : 'bad';
  const further = furtherEffects(finding);
  return (
    <li>
      <PathLink path={link}>
        <span className={`badge ${tone}`}>{title}</span>
        <span>{withLocalTimes(sentence)}</span>
        <span className="note" title={formatDateTime(foundMs)}>
          {formatAge(foundMs)}
        </span>
      </PathLink>
      {further.length > 0 && (
        <details>
          <summary>It also shows in {further.map(({ name }) => name).join(', ')}</summary>
          {further.map((effect) => (
            <p key={effect.name}>{effect.sentence}</p>
          ))}
        </details>
      )}
      {finding.kind === 'deadlock' && <DeadlockThreads deadlock={finding} />}
      <footer>
        <span className="note">
          {endedMs ? `Ended at ${formatDateTime(endedMs)}` : 'Still going on'}
          {mutedUntilMs && ` · Muted${mutedBy && ` by ${mutedBy}`} until ${formatDateTime(mutedUntilMs)}`}
        </span>
        {explainLink && <PathLink path={explainLink}>Explain</PathLink>}
        <MuteButton finding={finding} />
      </footer>
    </li>
  );
}

export function FindingsPage(): ReactNode {
  useTitle('Findings');
  const [service, state] = [useParameter('service'), useParameter('state')];
  const services = useLabelValues({ query: 'cpu', from: 'now-30d', to: 'now' }, SERVICE_LABEL);
  const filter = { service, state: state as FindingState, limit: 200 };
  const result = useApi('findings', filter, { refetchInterval: REFRESH_MS });
  const { findings = [], findingCount = 0 } = result.data ?? {};
  return (
    <Card
      title="Findings"
      note={
        findingCount > findings.length
          ? `the newest ${findings.length} of ${formatCount(findingCount)}`
          : 'newest first'
      }
      className="narrow"
      actions={
        <>
          <Segmented label="State" value={state} options={STATES} onChange={(next) => change({ state: next })} />
          <Select
            label="Service"
            value={service}
            options={[['', 'All'], ...services]}
            onChange={(name) => change({ service: name })}
          />
        </>
      }
    >
      <Loaded result={result}>
        {() =>
          findings.length === 0 ? (
            <Empty title={state ? `No finding is ${state}` : 'Nothing has been found'}>
              <p>
                Each service is compared with its last hour, each new <code>version</code> with the one before it, and
                each JVM with its peers. What costs more by more than noise appears here, with no rules to write. So do
                deadlocks and leaks.
              </p>
            </Empty>
          ) : (
            <ul className="findings">
              {findings.map((finding) => (
                <FindingRow key={finding.id} finding={finding} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}
