import { type ReactNode, useMemo } from 'react';
import { Card } from '../../components/card.tsx';
import { Select } from '../../components/controls.tsx';
import { IdleNotice } from '../../components/idle-notice.tsx';
import { Link, Tabs } from '../../components/link.tsx';
import { QueryBar } from '../../components/query-bar.tsx';
import { useLabelNames } from '../../components/use-labels.ts';
import { splitName } from '../../lib/frame-names.ts';
import { useTitle } from '../../lib/hooks.ts';
import { change, useParameter, usePath } from '../../lib/location.ts';
import { carriedToType, serviceOf, typeOf, withLabel } from '../../lib/query-text.ts';
import { changeSelection, reshape, useNarrowedSelection, useSelection } from '../../lib/use-selection.ts';
import { SignalStrip } from '../../signals/signal-strip.tsx';
import { Timeline } from '../../timeline/timeline.tsx';
import { BY_POOL } from '../../timeline/timeline-series.ts';
import { type TimelineParameters, useRate, useTimeline } from '../../timeline/use-timeline.ts';
import { ExportMenu } from './export-menu.tsx';
import { HoldersLink } from './holders-link.tsx';
import { NarrowingChips, NarrowingControls } from './narrowing.tsx';
import { VIEWS, type View } from './views.ts';

function TimelineCard({ parameters, usualSplit }: { parameters: TimelineParameters; usualSplit?: string }): ReactNode {
  const { query, splitBy = '', function: name } = parameters;
  const asked = useSelection();
  const labels = useLabelNames(parameters);
  const canExplain = usePath() !== '/explain' && serviceOf(query) !== undefined;
  const pick = (value: string): void =>
    splitBy === BY_POOL ? reshape({ pool: value }) : changeSelection({ q: withLabel(asked.query, splitBy, value) });
  return (
    <Card
      title={`${useRate(query).title} over time`}
      note={name ? `of ${splitName(name, 'unknown').short}, with all that it calls` : 'drag to select a range'}
      className="chart-card"
      actions={
        <>
          {canExplain && (
            <Link to="/explain" className="button" title="Say why this range is slower than the time before it">
              Explain this range
            </Link>
          )}
          <Select
            label="Split by"
            value={splitBy}
            options={[...(usualSplit ? [] : [['', 'Nothing'] as const]), [BY_POOL, 'Thread pool'], ...labels]}
            onChange={(split) => change({ split })}
          />
        </>
      }
    >
      <Timeline parameters={parameters} onPick={pick}>
        <SignalStrip selection={parameters} />
      </Timeline>
    </Card>
  );
}

/** A view of one function opens on the one that is marked in the graph. */
function ViewTabs(): ReactNode {
  const picked = useParameter('fn');
  // A class or a marker can be marked too, and has no lines.
  const name = picked.startsWith('[') ? '' : picked;
  const tabs = VIEWS.map(({ path, tab, functionParameter }) => ({
    path,
    tab,
    changes: functionParameter && name ? { [functionParameter]: name } : undefined,
  }));
  return <Tabs label="Views" tabs={tabs} />;
}

/** One selection and its timeline, over a view of it. */
export function ServicePage({ view }: { view: View }): ReactNode {
  const { onlyTypes, overview: Overview, usualSplit, functionParameter = '' } = view;
  const asked = useNarrowedSelection(view.countsIdle);
  const onlyType = onlyTypes?.find((type) => type === typeOf(asked.query)) ?? onlyTypes?.[0];
  const selection = useMemo(
    () => (onlyType ? { ...asked, query: carriedToType(asked.query, onlyType) } : asked),
    [asked, onlyType],
  );
  const splitBy = useParameter('split') || usualSplit;
  const timeline = { ...selection, splitBy, function: useParameter(functionParameter) };
  const { data, isPlaceholderData } = useTimeline(timeline);
  const isViewAlone = !!useParameter('max');
  useTitle(`${serviceOf(selection.query) ?? 'All services'} · ${view.tab}`);
  return (
    <>
      <QueryBar onlyType={onlyType}>
        {!onlyType && <HoldersLink query={selection.query} />}
        <NarrowingControls selection={selection} />
        <ExportMenu selection={selection} drawn={isPlaceholderData ? undefined : data} />
      </QueryBar>
      {!onlyTypes && !view.countsIdle && <IdleNotice />}
      <NarrowingChips selection={selection} />
      {!isViewAlone &&
        (Overview ? (
          <Overview selection={selection} />
        ) : (
          <TimelineCard parameters={timeline} usualSplit={usualSplit} />
        ))}
      <ViewTabs />
      <view.content selection={selection} />
    </>
  );
}
