import { type ReactNode, useState } from 'react';
import { scopeName } from '../../../profile/control/rules.ts';
import type { LogAnswer, RulesAnswer } from '../../../services/query/api/rules-schema.ts';
import { Card } from '../../components/card.tsx';
import { Empty, Loaded } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { countText, formatCount, formatDateTime } from '../../lib/format.ts';
import { useTitle } from '../../lib/hooks.ts';
import { useParameter } from '../../lib/location.ts';
import { withLocalTimes } from '../../lib/typed-values.ts';
import { useLog, useReach, useRules } from './control-api.ts';
import { RulesCard } from './rules.tsx';
import { ReachTable } from './standings.tsx';
import { StopsCard } from './stops.tsx';

const LOG_PAGE = 200;
const LOG_COLUMNS: Column<LogAnswer['entries'][number]>[] = [
  { title: 'Time', width: 156, cell: ({ atMs }) => formatDateTime(atMs) },
  { title: 'Action', width: 84, cell: ({ action }) => action },
  {
    title: 'What',
    cell: ({ subject, detail }) => (
      <div className="wrap">{detail ? `rule ${subject} ${withLocalTimes(detail)}` : scopeName(subject)}</div>
    ),
  },
  { title: 'Note', isOptional: true, width: 220, cell: ({ note }) => <div className="wrap">{note}</div> },
  { title: 'From', isOptional: true, width: 200, cell: ({ author, address }) => `${author} ${address}`.trim() },
];

function JvmsCard({ subject }: { subject: { id: number } | { service: string } }): ReactNode {
  const reach = useReach(subject);
  const title = `JVMs of ${'id' in subject ? `rule ${subject.id}` : scopeName(subject.service)}`;
  return (
    <Card
      title={title}
      note={reach.data && countText(reach.data.jvms.length, reach.data.jvmCount)}
      className="roomy capped"
    >
      <Loaded result={reach}>{(answer) => <ReachTable reach={answer} />}</Loaded>
    </Card>
  );
}

function LogCard(): ReactNode {
  const [limit, setLimit] = useState(LOG_PAGE);
  const log = useLog(limit);
  return (
    <Card
      title="Changes"
      note={log.data?.hasMore ? `the newest ${formatCount(log.data.entries.length)}` : 'newest first'}
      className="capped"
      actions={
        log.data?.hasMore && (
          <button type="button" disabled={log.isPlaceholderData} onClick={() => setLimit(limit + LOG_PAGE)}>
            Load older changes
          </button>
        )
      }
    >
      <Loaded result={log}>
        {({ entries }) =>
          entries.length > 0 ? (
            <Table columns={LOG_COLUMNS} rows={entries} keyOf={({ id }) => String(id)} />
          ) : (
            <Empty title="Nothing has been changed yet" />
          )
        }
      </Loaded>
    </Card>
  );
}

function Sections({ answer }: { answer: RulesAnswer }): ReactNode {
  const ruleId = Number(useParameter('rule'));
  const service = useParameter('stop');
  const subject = answer.rules.find(({ id }) => id === ruleId) ? { id: ruleId } : service && { service };
  return (
    <div className="page-rows">
      <StopsCard answer={answer} />
      <RulesCard answer={answer} />
      {subject && <JvmsCard subject={subject} />}
      <LogCard />
    </div>
  );
}

export function ControlPage(): ReactNode {
  useTitle('Control');
  return <Loaded result={useRules()}>{(answer) => <Sections answer={answer} />}</Loaded>;
}
