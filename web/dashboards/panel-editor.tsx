import { type ReactNode, useState } from 'react';
import type { Panel } from '../../services/query/api/dashboards.ts';
import { type Option, Segmented, Select } from '../components/controls.tsx';
import { FormDialog } from '../components/dialog.tsx';
import { QueryInput } from '../components/query-input.tsx';
import { useLabelNames } from '../components/use-labels.ts';
import { DEFAULT_QUERY, useSelection } from '../lib/selection.ts';
import { BY_POOL } from '../timeline/series.ts';
import { PanelContent } from './panel-content.tsx';

const KIND_TITLES: Record<Panel['kind'], string> = {
  timeline: 'Timeline',
  flamegraph: 'Flame graph',
  table: 'Table',
  figure: 'Figure',
};
const FIGURES: Option<NonNullable<Panel['figure']>>[] = [
  ['rate', 'Average rate'],
  ['total', 'Total'],
  ['jvms', 'JVMs'],
  ['samples', 'Samples'],
];

export function PanelEditor({
  panel: original,
  onApply,
  onClose,
}: {
  panel: Panel;
  onApply(panel: Panel): void;
  onClose(): void;
}): ReactNode {
  const [panel, setPanel] = useState(original);
  const { kind, query, figure = 'rate' } = panel;
  const selection = { ...useSelection(), query };
  const labels = useLabelNames(selection);
  const edit = (changes: Partial<Panel>): void => setPanel({ ...panel, ...changes });
  const takesFunction = kind !== 'table' && (kind !== 'figure' || figure === 'rate' || figure === 'total');
  const finished = {
    ...panel,
    title: panel.title.trim() || KIND_TITLES[kind],
    function: (takesFunction && panel.function?.trim()) || undefined,
  };
  return (
    <FormDialog title="Panel" submit="Apply" onSubmit={() => onApply(finished)} onClose={onClose}>
      <label>
        Title
        <input
          maxLength={200}
          placeholder={KIND_TITLES[kind]}
          value={panel.title}
          onChange={(event) => edit({ title: event.target.value })}
        />
      </label>
      <div className="toolbar">
        <Segmented
          label="Kind"
          value={kind}
          options={Object.entries(KIND_TITLES) as [Panel['kind'], string][]}
          onChange={(next) => edit({ kind: next })}
        />
        {kind === 'timeline' && (
          <Select
            label="Split by"
            value={panel.splitBy ?? ''}
            options={[['', 'Nothing'], [BY_POOL, 'Thread pool'], ...labels]}
            onChange={(label) => edit({ splitBy: label || undefined })}
          />
        )}
        {kind === 'figure' && (
          <Select label="Show" value={figure} options={FIGURES} onChange={(next) => edit({ figure: next })} />
        )}
        {kind === 'flamegraph' && (
          <label className="check">
            <input
              type="checkbox"
              checked={!!panel.invert}
              onChange={(event) => edit({ invert: event.target.checked })}
            />{' '}
            Inverted
          </label>
        )}
      </div>
      <div className="field">
        Query
        <QueryInput value={query} onCommit={(text) => edit({ query: text || DEFAULT_QUERY })} />
      </div>
      {takesFunction && (
        <label>
          Only stacks with this function
          <input
            className="mono"
            placeholder="Any"
            spellCheck={false}
            value={panel.function ?? ''}
            onChange={(event) => edit({ function: event.target.value })}
          />
        </label>
      )}
      <div className="card preview">
        <PanelContent panel={{ ...finished, id: 'preview' }} selection={selection} />
      </div>
    </FormDialog>
  );
}
