import type { ReactNode } from 'react';
import { sum } from '../../profile/model.ts';
import type { Basis } from '../../services/query/api/common.ts';
import type { Panel } from '../../services/query/api/dashboards.ts';
import type { TimelineAnswer } from '../../services/query/api/timeline.ts';
import { FunctionTable } from '../components/function-table.tsx';
import { Loaded, Trust } from '../components/states.tsx';
import { FlameGraph } from '../flame/flame-graph.tsx';
import { useApi } from '../lib/api.ts';
import { durationOf, formatCount, formatWeight, plural } from '../lib/format.ts';
import type { Selection } from '../lib/selection.ts';
import { shareOfSelection, useRate } from '../timeline/hooks.ts';
import { Timeline } from '../timeline/timeline.tsx';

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
  return <BigFigure basis={answer} {...{ text, share }} />;
}

function WeightFigure({ panel, selection }: PanelProps): ReactNode {
  return (
    <Loaded result={useApi('timeline', { ...selection, function: panel.function, points: 1 })}>
      {(answer) => <WeightText {...{ panel, selection, answer }} />}
    </Loaded>
  );
}

export function PanelContent({ panel, selection }: PanelProps): ReactNode {
  switch (panel.kind) {
    case 'timeline':
      return <Timeline parameters={{ ...selection, splitBy: panel.splitBy, function: panel.function }} />;
    case 'flamegraph':
      return (
        <FlameGraph
          parameters={{ ...selection, focus: panel.function, invert: panel.invert }}
          zoomParameter={`zoom.${panel.id}`}
        />
      );
    case 'table':
      return <FunctionTable selection={selection} sortParameter={`sort.${panel.id}`} />;
    case 'figure':
      return panel.figure === 'jvms' ? (
        <JvmFigure {...{ panel, selection }} />
      ) : (
        <WeightFigure {...{ panel, selection }} />
      );
  }
}
