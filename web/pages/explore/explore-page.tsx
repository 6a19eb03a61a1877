import type { ReactNode } from 'react';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { Card } from '../../components/card.tsx';
import { Select } from '../../components/controls.tsx';
import { QueryBar } from '../../components/query-bar.tsx';
import { useLabelNames } from '../../components/use-labels.ts';
import { useTitle } from '../../lib/hooks.ts';
import { change, useParameter } from '../../lib/location.ts';
import { useSelection } from '../../lib/selection.ts';
import { requiredValue, withLabel } from '../../lib/selector.ts';
import { useRate } from '../../timeline/hooks.ts';
import { BY_POOL } from '../../timeline/series.ts';
import { Timeline } from '../../timeline/timeline.tsx';
import { ExportMenu } from './export-menu.tsx';
import { PoolFilter } from './pool-filter.tsx';
import { Stacks } from './stacks.tsx';

export function ExplorePage(): ReactNode {
  const selection = useSelection();
  const splitBy = useParameter('split');
  const pool = useParameter('pool');
  useTitle(requiredValue(selection.query, SERVICE_LABEL) ?? 'Explore');
  const splits = useLabelNames(selection);
  const pick = (value: string): void =>
    change(splitBy === BY_POOL ? { pool: value, zoom: undefined } : { q: withLabel(selection.query, splitBy, value) });
  return (
    <>
      <QueryBar>
        <PoolFilter />
        <ExportMenu />
      </QueryBar>
      <Card
        title={`${useRate(selection.query).title} over time`}
        note="drag to select a range"
        className="chart-card"
        actions={
          <Select
            label="Split by"
            value={splitBy}
            options={[['', 'Nothing'], [BY_POOL, 'Thread pool'], ...splits]}
            onChange={(split) => change({ split })}
          />
        }
      >
        <Timeline parameters={{ ...selection, splitBy, pool }} onPick={pick} />
      </Card>
      <Stacks />
    </>
  );
}
