import type { ReactNode } from 'react';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { wordsOf } from '../../../profile/profile-types.ts';
import { HOUR_MS } from '../../../profile/time.ts';
import type { TimelineAnswer } from '../../../services/query/api/timeline-schema.ts';
import { Card } from '../../components/card.tsx';
import { averageColumn, weightColumn } from '../../components/cells.tsx';
import { type Option, Select } from '../../components/controls.tsx';
import { NoSamples } from '../../components/no-samples.tsx';
import { Loaded, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useLabelNames } from '../../components/use-labels.ts';
import { useApi } from '../../lib/api.ts';
import { formatNumber, formatWeight } from '../../lib/format.ts';
import { change, useParameter } from '../../lib/location.ts';
import { typeOf } from '../../lib/query-text.ts';
import type { Selection } from '../../lib/use-selection.ts';
import { BY_POOL, type Series, seriesOf } from '../../timeline/timeline-series.ts';
import { shareOfSelection, useRate } from '../../timeline/use-timeline.ts';

function coreHours(nanoseconds: number): string {
  return formatNumber(nanoseconds / (HOUR_MS * 1e6));
}

export function CostByLabel({ selection }: { selection: Selection }): ReactNode {
  const splitBy = useParameter('split') || SERVICE_LABEL;
  const splits: Option[] = [...useLabelNames(selection), [BY_POOL, 'Thread pool']];
  const rate = useRate(selection.query);
  const isCpu = typeOf(selection.query) === 'cpu';
  const result = useApi('timeline', { ...selection, splitBy, points: 1, limit: 1000 });
  const hours: Column<Series> = {
    title: 'Core-hours',
    isNumeric: true,
    cell: ({ total }) => coreHours(total),
  };
  const columnsOf = (answer: TimelineAnswer): Column<Series>[] => [
    { title: 'Value', cell: ({ title }) => <span className="whole-name">{title}</span> },
    averageColumn(selection.query, rate, answer),
    ...(isCpu ? [hours] : []),
    weightColumn(wordsOf(typeOf(selection.query)).total, (row: Series) => row.total, answer.total, answer.unit),
  ];
  return (
    <Card
      title={isCpu ? 'Core-hours' : 'Cost by label'}
      actions={<Select label="By" value={splitBy} options={splits} onChange={(split) => change({ split })} />}
    >
      <Loaded result={result}>
        {(answer) => (
          <>
            {answer.total === 0 ? (
              <NoSamples query={selection.query} basis={answer} />
            ) : (
              <Table
                columns={columnsOf(answer)}
                rows={seriesOf(answer, rate, true)}
                keyOf={({ value }) => JSON.stringify([value])}
              />
            )}
            <Trust basis={answer} share={shareOfSelection(answer)}>
              <span>
                {isCpu ? `${coreHours(answer.total)} core-hours` : formatWeight(answer.total, answer.unit)} in all
              </span>
            </Trust>
          </>
        )}
      </Loaded>
    </Card>
  );
}
