import type { ReactNode } from 'react';
import { sum } from '../../profile/model.ts';
import { narrowingIn } from '../../profile/narrowing-fields.ts';
import type { Basis, Narrowing } from '../../services/query/api/common.ts';
import type { Dashboard, Panel } from '../../services/query/api/dashboards-schema.ts';
import type { TimelineAnswer } from '../../services/query/api/timeline-schema.ts';
import { FunctionTable } from '../components/function-table.tsx';
import { Loaded, Trust } from '../components/states.tsx';
import { FlameGraph } from '../flame/flame-graph.tsx';
import { withoutUnnamedFiles } from '../import/dropped-files.tsx';
import { useApi } from '../lib/api.ts';
import { durationOf, formatCount, formatWeight, plural } from '../lib/format.ts';
import { type Selection, useSelection } from '../lib/use-selection.ts';
import { EndpointTable } from '../pages/endpoints/endpoint-table.tsx';
import { SignalPanel } from '../signals/signal-strip.tsx';
import { Timeline } from '../timeline/timeline.tsx';
import { shareOfSelection, useRate } from '../timeline/use-timeline.ts';
import { withVariables } from './variables.tsx';

interface PanelProps {
  panel: Panel;
  selection: Selection;
}

function BigFigure({ basis, text, share }: { basis: Basis; text: string; share?: number }): ReactNode {
  return (
    <>
      <strong className="big-figure">{text}</strong>
      <Trust basis={basis} share={share} />
    </>
  );
}

function JvmFigure({ selection }: PanelProps): ReactNode {
  return (
    <Loaded result={useApi('services', selection)}>
      {(answer) => (
        <BigFigure basis={answer} text={plural(sum(answer.services.map(({ jvmsAtEnd }) => jvmsAtEnd)), 'JVM')} />
      )}
    </Loaded>
  );
}

function WeightText({ panel, selection, answer }: PanelProps & { answer: TimelineAnswer }): ReactNode {
  const rate = useRate(selection.query);
  const share = shareOfSelection(answer);
  let text = rate.format(rate.of(answer.total, durationOf(answer)));
  if (panel.figure === 'samples') text = `${share < 1 ? '≈ ' : ''}${formatCount(answer.samples * share)}`;
  if (panel.figure === 'total') text = formatWeight(answer.total, answer.unit);
  return <BigFigure basis={answer} text={text} share={share} />;
}

function WeightFigure({ panel, selection }: PanelProps): ReactNode {
  return (
    <Loaded result={useApi('timeline', { ...selection, points: 1 })}>
      {(answer) => <WeightText panel={panel} selection={selection} answer={answer} />}
    </Loaded>
  );
}

export function queryOf(panel: Panel, variables: Dashboard['variables']): string {
  return withoutUnnamedFiles(withVariables(panel.query, variables));
}

export function narrowingOf(panel: Panel): Narrowing {
  return { ...narrowingIn(panel), focus: panel.focus ?? panel.function };
}

export function PanelContent({ panel, variables }: { panel: Panel; variables: Dashboard['variables'] }): ReactNode {
  const { from, to } = useSelection();
  const whole = { query: queryOf(panel, variables), from, to };
  const selection = { ...whole, ...narrowingOf(panel) };
  switch (panel.kind) {
    case 'timeline':
      return <Timeline parameters={{ ...selection, splitBy: panel.splitBy }} />;
    case 'flamegraph':
      return <FlameGraph parameters={{ ...selection, invert: panel.invert }} zoomParameter={`zoom.${panel.id}`} />;
    case 'table':
      return <FunctionTable selection={selection} by={panel.by} sortParameter={`sort.${panel.id}`} />;
    case 'signals':
      return <SignalPanel selection={whole} signal={panel.signal} />;
    case 'endpoints':
      return <EndpointTable selection={selection} sortParameter={`sort.${panel.id}`} />;
    case 'figure':
      return panel.figure === 'jvms' ? (
        <JvmFigure panel={panel} selection={whole} />
      ) : (
        <WeightFigure panel={panel} selection={selection} />
      );
  }
}
