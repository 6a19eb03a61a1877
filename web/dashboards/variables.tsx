import { useQueries } from '@tanstack/react-query';
import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import { SERVICE_LABEL } from '../../profile/labels.ts';
import type { Dashboard } from '../../services/query/api/dashboards-schema.ts';
import { IconButton, type Option, Select } from '../components/controls.tsx';
import { SINGLE_CLICKS } from '../components/dialog.tsx';
import { ask } from '../lib/api.ts';
import { change, useParameters } from '../lib/location.ts';
import { narrowed } from '../lib/query-text.ts';
import { DEFAULT_QUERY, useSelection } from '../lib/use-selection.ts';

type Variable = Dashboard['variables'][number];

/** In a URL, "all" where the dashboard opens with a value. */
const ALL = '$all';
const MAX_VALUES = 2000;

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

/** The values of a label, or with no `name` the labels' names, in the samples of any of the queries. */
function useLabelChoices(queries: string[], name?: string, enabled = true): string[] {
  const { from, to } = useSelection();
  const results = useQueries({
    queries: [...new Set(queries)].map((query) => {
      const parameters = { query, from, to, name, limit: name ? MAX_VALUES : 0 };
      return { queryKey: ['labels', parameters], queryFn: () => ask('labels', parameters), enabled };
    }),
  });
  const labels = results.flatMap(({ data }) => data?.labels ?? []);
  return [...new Set(labels.flatMap((label) => (name ? label.values : label.name)))].sort();
}

function VariableSelect({ variable: { label, value }, queries }: { variable: Variable; queries: string[] }): ReactNode {
  const options = useLabelChoices(queries, label).map((each): Option => [each, each]);
  return (
    <Select
      label={label}
      value={value}
      options={[['', 'All'], ...options]}
      onChange={(next) => change({ [`var.${label}`]: next || ALL })}
    />
  );
}

/**
 * Each variable offers the values that the panels' queries, the service and the variables before it leave. `onEdit` is
 * given while the dashboard is edited.
 */
export function Variables({
  dashboard,
  onEdit,
}: {
  dashboard: Dashboard;
  onEdit?(variables: Variable[]): void;
}): ReactNode {
  const { variables, panels } = dashboard;
  const picked = usePickedVariables(variables);
  const queries = panels.length > 0 ? panels.map(({ query }) => query) : [DEFAULT_QUERY];
  const narrowersOf = (index: number): Variable[] =>
    picked.filter(({ label }, other) => other < index || (other > index && label === SERVICE_LABEL));
  const names = useLabelChoices(queries, undefined, !!onEdit);
  const unused = names.filter((name) => !variables.some(({ label }) => label === name));
  return (
    <>
      {picked.map((variable, index) => (
        <div key={variable.label} className="joined" {...SINGLE_CLICKS}>
          <VariableSelect
            variable={variable}
            queries={queries.map((query) => withVariables(query, narrowersOf(index)))}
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
          {unused.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
    </>
  );
}
