import type { ReactNode } from 'react';
import { sum } from '../../../profile/model.ts';
import type { JvmState } from '../../../services/query/api/agents-schema.ts';
import { Card } from '../../components/card.tsx';
import { Chip, type Option, SearchBox, Segmented } from '../../components/controls.tsx';
import { Empty, Loaded } from '../../components/states.tsx';
import { useApi } from '../../lib/api.ts';
import { countText, formatCount } from '../../lib/format.ts';
import { useSettled, useTitle } from '../../lib/hooks.ts';
import { change, useParameter } from '../../lib/location.ts';
import { AttachRefusals } from './attach-refusals.tsx';
import { HostTable } from './host-table.tsx';
import { JvmTable } from './jvm-table.tsx';
import { STATES } from './state-badge.tsx';

const JVM_STATES: JvmState[] = ['profiled', 'switched-off', 'not-profiled', 'ended-abruptly', 'ended', 'unknown'];

export function AgentsPage(): ReactNode {
  useTitle('Agents');
  const stateText = useParameter('state');
  const state = JVM_STATES.find((known) => known === stateText);
  const hostId = useParameter('host');
  const search = useSettled(useParameter('search'));
  const result = useApi('agents', { state, hostId, search, limit: 1000 }, { refetchInterval: 5000 });
  const counts = new Map(result.data?.states.map((entry) => [entry.state, entry.jvms]));
  const options: Option[] = [
    ['', `All ${formatCount(sum([...counts.values()]))}`],
    ...JVM_STATES.map((key): Option => [key, `${STATES[key].title} ${formatCount(counts.get(key) ?? 0)}`]),
  ];
  const hostName = result.data?.hosts.find(({ id }) => id === hostId)?.name ?? hostId;
  const isFiltered = state || hostId || search;
  const advice = isFiltered ? (
    <p>Remove a filter above.</p>
  ) : (
    <p>
      Start <code>fleetflame agent</code> on each host, and its JVMs with the agent.
    </p>
  );
  return (
    <>
      <div className="toolbar">
        <Segmented label="State" value={state ?? ''} options={options} onChange={(value) => change({ state: value })} />
        {hostId && <Chip label="Host" value={hostName} onRemove={() => change({ host: undefined })} />}
        <span className="spacer" />
        <SearchBox parameter="search" label="Host, service or pid" />
      </div>
      <Loaded result={result}>
        {(answer) => (
          <div className="page-rows">
            {answer.attachRefusals.length > 0 && <AttachRefusals answer={answer} />}
            <Card title="JVMs" note={countText(answer.jvms.length, answer.jvmCount)} className="roomy capped stacked">
              {answer.jvms.length > 0 ? (
                <JvmTable answer={answer} />
              ) : (
                <Empty title={isFiltered ? 'No JVM matches' : 'No JVMs'}>{advice}</Empty>
              )}
            </Card>
            <Card
              title="Hosts"
              note={countText(answer.hosts.length, answer.hostCount)}
              className="roomy capped stacked"
            >
              {answer.hosts.length > 0 ? (
                <HostTable answer={answer} />
              ) : (
                <Empty title={isFiltered ? 'No host matches' : 'No daemon has reported'}>{advice}</Empty>
              )}
            </Card>
          </div>
        )}
      </Loaded>
    </>
  );
}
