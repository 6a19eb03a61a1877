import { type ReactNode, useMemo } from 'react';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { Card } from '../../components/card.tsx';
import { Select } from '../../components/controls.tsx';
import { Tabs } from '../../components/link.tsx';
import { QueryBar } from '../../components/query-bar.tsx';
import { useLabelNames } from '../../components/use-labels.ts';
import { useTitle } from '../../lib/hooks.ts';
import { change, useParameters } from '../../lib/location.ts';
import { type Selection, useNarrowedSelection } from '../../lib/selection.ts';
import { requiredValue, withLabel, withType } from '../../lib/selector.ts';
import { useRate } from '../../timeline/hooks.ts';
import { BY_POOL } from '../../timeline/series.ts';
import { Timeline } from '../../timeline/timeline.tsx';
import { ExportMenu } from './export-menu.tsx';
import { PoolFilter } from './narrowing.tsx';
import { VIEWS, type View } from './views.ts';

function ServiceTimeline({ selection, view }: { selection: Selection; view: View }): ReactNode {
  const parameters = useParameters();
  const asked = view.timeline?.(parameters);
  const splitBy = parameters.get('split') || asked?.splitBy || '';
  const pick = (value: string): void =>
    change(splitBy === BY_POOL ? { pool: value, zoom: undefined } : { q: withLabel(selection.query, splitBy, value) });
  return (
    <Card
      title={`${useRate(selection.query).title} over time`}
      note="drag to select a range"
      className="chart-card"
      actions={
        <Select
          label="Split by"
          value={splitBy}
          options={[['', 'Nothing'], [BY_POOL, 'Thread pool'], ...useLabelNames(selection)]}
          onChange={(split) => change({ split })}
        />
      }
    >
      <Timeline parameters={{ ...selection, ...asked, splitBy }} onPick={pick} />
    </Card>
  );
}

/** One selection and its timeline, over a view of it. */
export function ServicePage({ view }: { view: View }): ReactNode {
  const asked = useNarrowedSelection();
  const { onlyType } = view;
  const selection = useMemo(
    () => (onlyType ? { ...asked, query: withType(asked.query, onlyType) } : asked),
    [asked, onlyType],
  );
  useTitle(`${requiredValue(selection.query, SERVICE_LABEL) ?? 'All services'} · ${view.tab}`);
  return (
    <>
      <QueryBar onlyType={onlyType}>
        <PoolFilter />
        <ExportMenu />
      </QueryBar>
      <ServiceTimeline selection={selection} view={view} />
      <Tabs label="Views" tabs={VIEWS} />
      <view.content selection={selection} />
    </>
  );
}
