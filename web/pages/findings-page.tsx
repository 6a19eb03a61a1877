import type { ReactNode } from 'react';
import type { Finding } from '../../profile/findings.ts';
import { SERVICE_LABEL } from '../../profile/labels.ts';
import { Card } from '../components/card.tsx';
import { Select } from '../components/controls.tsx';
import { PathLink } from '../components/link.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { useLabelValues } from '../components/use-labels.ts';
import { useApi } from '../lib/api.ts';
import { formatAge, formatCount, formatDateTime } from '../lib/format.ts';
import { useTitle } from '../lib/hooks.ts';
import { change, useParameter } from '../lib/location.ts';
import { withLocalTimes } from '../lib/typed-values.ts';
import { DeadlockThreads } from './deadlock-threads.tsx';

const REFRESH_MS = 10_000;

function FindingRow({ finding }: { finding: Finding }): ReactNode {
  const { kind, title, sentence, foundMs, link } = finding;
  return (
    <li>
      <PathLink path={link}>
        <span className={`badge ${kind === 'outlier' ? 'warn' : 'bad'}`}>{title}</span>
        <span>{withLocalTimes(sentence)}</span>
        <span className="note" title={formatDateTime(foundMs)}>
          {formatAge(foundMs)}
        </span>
      </PathLink>
      {finding.kind === 'deadlock' && <DeadlockThreads deadlock={finding} />}
    </li>
  );
}

export function FindingsPage(): ReactNode {
  useTitle('Findings');
  const service = useParameter('service');
  const services = useLabelValues({ query: 'cpu', from: 'now-30d', to: 'now' }, SERVICE_LABEL);
  const result = useApi('findings', { service, limit: 200 }, { refetchInterval: REFRESH_MS });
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
        <Select
          label="Service"
          value={service}
          options={[['', 'All'], ...services]}
          onChange={(name) => change({ service: name })}
        />
      }
    >
      <Loaded result={result}>
        {() =>
          findings.length === 0 ? (
            <Empty title="Nothing has been found">
              <p>
                Each new <code>version</code> of a service is compared with the one before it, and each JVM with its
                peers. What costs more by more than noise appears here, with no rules to write. So do deadlocks and
                leaks.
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
