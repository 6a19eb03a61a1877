import type { ReactNode } from 'react';
import { sum } from '../../profile/model.ts';
import type { Basis } from '../../services/query/api/common.ts';
import type { Panel } from '../../services/query/api/dashboards.ts';
import { FunctionTable } from '../components/function-table.tsx';
import { Loaded, Trust } from '../components/states.tsx';
import { FlameGraph } from '../flame/flame-graph.tsx';
import { useApi } from '../lib/api.ts';
import { durationOf, formatCount, formatWeight, plural } from '../lib/format.ts';
import type { Selection } from '../lib/selection.ts';
import { Timeline, useRate } from '../timeline/timeline.tsx';

interface PanelProps {
  panel: Panel;
  selection: Selection;
}

function BigFigure({ basis, text }: { basis: Basis; text: string }): ReactNode {
  return (
    <>
      <strong className="big-figure">{text}</strong>
      <Trust basis={basis} />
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

function WeightFigure({ panel, selection }: PanelProps): ReactNode {
  const rate = useRate(selection.query);
  return (
    <Loaded result={useApi('timeline', { ...selection, function: panel.function, points: 1 })}>
      {(answer) => {
        if (panel.figure === 'samples') return <BigFigure basis={answer} text={formatCount(answer.samples)} />;
        if (panel.figure === 'total')
          return <BigFigure basis={answer} text={formatWeight(answer.total, answer.unit)} />;
        return <BigFigure basis={answer} text={rate.format(rate.of(answer.total, durationOf(answer)))} />;
      }}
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
