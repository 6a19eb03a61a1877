import type { ReactNode } from 'react';
import { SERVICE_LABEL } from '../../profile/labels.ts';
import { finishedMatchers } from '../../profile/selector-syntax.ts';
import { useApi } from '../lib/api.ts';
import { carriedToType, requiredValue, typeOf, withLabel, withType } from '../lib/query-text.ts';
import { typeOptions } from '../lib/type-options.ts';
import { changeSelection, useSelection } from '../lib/use-selection.ts';
import { Select } from './controls.tsx';
import { QueryInput } from './query-input.tsx';
import { useLabelValues } from './use-labels.ts';

/** Edits the page's query: by type and service from lists, or as text. A view of `onlyType` leaves the type as it is. */
export function QueryBar({ onlyType, children }: { onlyType?: string; children?: ReactNode }): ReactNode {
  const selection = useSelection();
  const query = onlyType ? carriedToType(selection.query, onlyType) : selection.query;
  const types = useApi('types', {}).data?.types ?? [];
  const services = useLabelValues({ ...selection, query: typeOf(query) }, SERVICE_LABEL);
  const service = requiredValue(query, SERVICE_LABEL);
  const isPattern = service === undefined && finishedMatchers(query).some((matcher) => matcher.label === SERVICE_LABEL);
  return (
    <div className="toolbar">
      {!onlyType && (
        <Select
          label="Type"
          value={typeOf(query)}
          options={typeOptions(types.map(({ name }) => name))}
          onChange={(type) => changeSelection({ q: carriedToType(query, type) })}
        />
      )}
      <Select
        label="Service"
        value={isPattern ? 'As in the query' : (service ?? '')}
        options={[['', 'All'], ...services]}
        onChange={(name) => changeSelection({ q: withLabel(selection.query, SERVICE_LABEL, name || undefined) })}
      />
      <QueryInput
        value={query}
        onCommit={(q) => changeSelection({ q: onlyType ? withType(q, typeOf(selection.query)) : q })}
      />
      {children}
    </div>
  );
}
