import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Dashboard } from '../../services/query/api/dashboards.ts';
import { IconButton, Select } from '../components/controls.tsx';
import { useLabelNames, useLabelValues } from '../components/use-labels.ts';
import { change, useParameters } from '../lib/location.ts';
import { DEFAULT_QUERY, type Selection, useSelection } from '../lib/selection.ts';
import { narrowed, typeOf } from '../lib/selector.ts';

type Variable = Dashboard['variables'][number];

/** In a URL, "all" where the dashboard opens with a value. */
const ALL = '$all';

/** A dashboard's variables, with the values that the URL picks. */
export function usePickedVariables(variables: Variable[]): Variable[] {
  const parameters = useParameters();
  return variables.map(({ label, value }) => {
    const picked = parameters.get(`var.${label}`) ?? value;
    return { label, value: picked === ALL ? '' : picked };
  });
}

export function withVariables(query: string, variables: Variable[]): string {
  return narrowed(
    query,
    variables.filter(({ value }) => value !== '').map(({ label, value }) => [label, value]),
  );
}

function VariableSelect({
  variable: { label, value },
  selection,
}: {
  variable: Variable;
  selection: Selection;
}): ReactNode {
  const options = useLabelValues(selection, label);
  return (
    <Select
      label={label}
      value={value}
      options={[['', 'All'], ...options]}
      onChange={(next) => change({ [`var.${label}`]: next || ALL })}
    />
  );
}

/** Each variable offers the values that those before it leave. `onEdit` is given while the dashboard is edited. */
export function Variables({
  dashboard,
  onEdit,
}: {
  dashboard: Dashboard;
  onEdit?(variables: Variable[]): void;
}): ReactNode {
  const { variables, panels } = dashboard;
  const picked = usePickedVariables(variables);
  const selection = { ...useSelection(), query: typeOf(panels[0]?.query ?? DEFAULT_QUERY) };
  const unused = useLabelNames(selection).filter(([name]) => !variables.some(({ label }) => label === name));
  return (
    <>
      {picked.map((variable, index) => (
        <div key={variable.label} className="joined">
          <VariableSelect
            variable={variable}
            selection={{ ...selection, query: withVariables(selection.query, picked.slice(0, index)) }}
          />
          {onEdit && (
            <IconButton
              icon={X}
              label={`Remove the variable ${variable.label}`}
              onClick={() => onEdit(variables.toSpliced(index, 1))}
            />
          )}
        </div>
      ))}
      {onEdit && (
        <select
          aria-label="Add a variable"
          value=""
          onChange={(event) => onEdit([...variables, { label: event.target.value, value: '' }])}
        >
          <option value="">Add a variable…</option>
          {unused.map(([name]) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
    </>
  );
}
