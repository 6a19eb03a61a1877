import { type ReactNode, useId, useState } from 'react';
import { GROUPING_WORDS, GROUPINGS } from '../../profile/grouping.ts';
import { SIGNALS, type SignalName } from '../../profile/signals.ts';
import type { Grouping } from '../../services/query/api/common.ts';
import type { Dashboard, Panel } from '../../services/query/api/dashboards-schema.ts';
import { type Option, Segmented, Select } from '../components/controls.tsx';
import { FormDialog } from '../components/dialog.tsx';
import { QueryInput } from '../components/query-input.tsx';
import { useLabelNames } from '../components/use-labels.ts';
import { useApi } from '../lib/api.ts';
import { useSettled } from '../lib/hooks.ts';
import { DEFAULT_QUERY, type Selection, useSelection } from '../lib/use-selection.ts';
import { BY_POOL } from '../timeline/timeline-series.ts';
import { narrowingOf, PanelContent } from './panel-content.tsx';
import { withVariables } from './variables.tsx';

const KIND_TITLES: Record<Panel['kind'], string> = {
  timeline: 'Timeline',
  flamegraph: 'Flame graph',
  table: 'Table',
  figure: 'Figure',
  endpoints: 'Endpoints',
  signals: 'Signals',
};
const FIGURES: Option<NonNullable<Panel['figure']>>[] = [
  ['rate', 'Average rate'],
  ['total', 'Total'],
  ['jvms', 'JVMs'],
  ['samples', 'Samples'],
];
const GROUPING_OPTIONS: Option<Grouping>[] = GROUPINGS.map((by) => [by, GROUPING_WORDS[by].one]);
const SIGNAL_OPTIONS: Option<SignalName | ''>[] = [
  ['', 'All'],
  ...SIGNALS.map(({ name, title }) => [name, title] as const),
];
const MAX_SUGGESTIONS = 30;

type Edit = (changes: Partial<Panel>) => void;

interface NameFieldProps {
  label: string;
  value: string;
  /** Where the names come from. */
  selection: Selection;
  by: 'function' | 'pool';
  onChange(name: string): void;
}

/** A field for an exact name, which offers the costliest names that hold what has been typed. */
function NameField({ label, value, selection, by, onChange }: NameFieldProps): ReactNode {
  const listId = useId();
  const search = useSettled(value.trim());
  const found = useApi('functions', { ...selection, by, search, sort: 'total', limit: MAX_SUGGESTIONS });
  const names = [...new Set(found.data?.functions.map(({ name }) => name))];
  const isUnknown = search !== '' && found.data && !found.isPlaceholderData && !names.includes(search);
  return (
    <label>
      {label}
      <input
        className="mono"
        placeholder="Any"
        spellCheck={false}
        list={listId}
        value={value}
        onChange={(event) => onChange(event.target.value)}
      />
      <datalist id={listId}>
        {names.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      {isUnknown && (
        <span className="note">
          {names.length > 0 ? `Give the whole name, such as ${names[0]}` : 'None has this name now.'}
        </span>
      )}
    </label>
  );
}

function NarrowingFields({ panel, selection, edit }: { panel: Panel; selection: Selection; edit: Edit }): ReactNode {
  const textField = (name: 'hide' | 'ownPackages', label: string, placeholder: string): ReactNode => (
    <label>
      {label}
      <input
        className="mono"
        placeholder={placeholder}
        spellCheck={false}
        value={panel[name] ?? ''}
        onChange={(event) => edit({ [name]: event.target.value })}
      />
    </label>
  );
  return (
    <>
      <div className="field-row">
        <NameField
          label="Only this thread pool"
          by="pool"
          value={panel.pool ?? ''}
          selection={selection}
          onChange={(pool) => edit({ pool })}
        />
        <NameField
          label="Only stacks with this function"
          by="function"
          value={panel.focus ?? ''}
          selection={selection}
          onChange={(focus) => edit({ focus })}
        />
      </div>
      <div className="field-row">
        {textField('hide', 'Hide frames', 'An RE2 pattern')}
        {panel.own && textField('ownPackages', 'Own packages', 'All but the JDK and known libraries')}
      </div>
      <label className="check">
        <input type="checkbox" checked={!!panel.own} onChange={(event) => edit({ own: event.target.checked })} />
        Charge each sample to its deepest frame of own code
      </label>
    </>
  );
}

function KindFields({ panel, selection, edit }: { panel: Panel; selection: Selection; edit: Edit }): ReactNode {
  const { kind, splitBy = '', figure = 'rate', by = 'function', invert = false } = panel;
  const labels = useLabelNames(selection);
  return (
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
          value={splitBy}
          options={[['', 'Nothing'], [BY_POOL, 'Thread pool'], ...labels]}
          onChange={(label) => edit({ splitBy: label || undefined })}
        />
      )}
      {kind === 'table' && (
        <Select label="Group by" value={by} options={GROUPING_OPTIONS} onChange={(next) => edit({ by: next })} />
      )}
      {kind === 'figure' && (
        <Select label="Show" value={figure} options={FIGURES} onChange={(next) => edit({ figure: next })} />
      )}
      {kind === 'signals' && (
        <Select
          label="Show"
          value={panel.signal ?? ''}
          options={SIGNAL_OPTIONS}
          onChange={(next) => edit({ signal: next || undefined })}
        />
      )}
      {kind === 'flamegraph' && (
        <label className="check">
          <input type="checkbox" checked={invert} onChange={(event) => edit({ invert: event.target.checked })} />
          Inverted
        </label>
      )}
    </div>
  );
}

/** Such a panel has no stacks to narrow. */
const isAboutJvms = ({ kind, figure }: Panel): boolean =>
  kind === 'signals' || (kind === 'figure' && figure === 'jvms');

/** The panel as it is stored: with a title, and with no empty or hidden setting. */
function finished(panel: Panel): Panel {
  const kept = (text: string | undefined): string | undefined => (!isAboutJvms(panel) && text?.trim()) || undefined;
  const own = (panel.own && !isAboutJvms(panel)) || undefined;
  return {
    ...panel,
    title: panel.title.trim() || KIND_TITLES[panel.kind],
    pool: kept(panel.pool),
    focus: kept(panel.focus),
    hide: kept(panel.hide),
    own,
    ownPackages: own && kept(panel.ownPackages),
  };
}

interface PanelEditorProps {
  panel: Panel;
  variables: Dashboard['variables'];
  onApply(panel: Panel): void;
  onClose(): void;
}

export function PanelEditor({ panel: original, variables, onApply, onClose }: PanelEditorProps): ReactNode {
  const [panel, setPanel] = useState<Panel>({ ...original, ...narrowingOf(original), function: undefined });
  const edit: Edit = (changes) => setPanel((current) => ({ ...current, ...changes }));
  const { from, to } = useSelection();
  const selection = { query: withVariables(panel.query, variables), from, to };
  const previewed = useSettled(panel, 300);
  return (
    <FormDialog title="Panel" submit="Apply" onSubmit={() => onApply(finished(panel))} onClose={onClose}>
      <label>
        Title
        <input
          maxLength={200}
          placeholder={KIND_TITLES[panel.kind]}
          value={panel.title}
          onChange={(event) => edit({ title: event.target.value })}
        />
      </label>
      <KindFields panel={panel} selection={selection} edit={edit} />
      <div className="field">
        Query
        <QueryInput value={panel.query} onCommit={(text) => edit({ query: text || DEFAULT_QUERY })} />
      </div>
      {!isAboutJvms(panel) && <NarrowingFields panel={panel} selection={selection} edit={edit} />}
      {/* Its links would leave the page, and the panel with it. */}
      <div className="card preview" inert>
        <PanelContent panel={{ ...finished(previewed), id: 'preview' }} variables={variables} />
      </div>
    </FormDialog>
  );
}
