import { ArrowRight } from 'lucide-react';
import { memo, type ReactNode } from 'react';
import { GROUPING_WORDS, GROUPINGS } from '../../profile/grouping.ts';
import { profileType } from '../../profile/profile-types.ts';
import { labelTag } from '../../profile/tags.ts';
import type { Grouping } from '../../services/query/api/common.ts';
import { useApi } from '../lib/api.ts';
import { useSettled } from '../lib/hooks.ts';
import { change, useParameter } from '../lib/location.ts';
import { typeOf } from '../lib/query-text.ts';
import { type Selection, selectionLink, useSelection } from '../lib/use-selection.ts';
import { shareOfSelection } from '../timeline/use-timeline.ts';
import { Select } from './controls.tsx';
import { type FunctionRow, FunctionRows, RowCount, RowName } from './function-rows.tsx';
import { Link } from './link.tsx';
import { NoSamples } from './no-samples.tsx';
import { SourceLink, useSource } from './source.tsx';
import { Loaded, Trust } from './states.tsx';
import { useAllLabelNames } from './use-labels.ts';

export function useGrouping(): Grouping {
  const text = useParameter('by');
  return GROUPINGS.find((by) => by === text) ?? 'function';
}

/** Chooses what a table's rows stand for. */
export function GroupingSelect({ query }: { query: string }): ReactNode {
  const current = useGrouping();
  const names = useAllLabelNames({ ...useSelection(), query });
  const offered = GROUPINGS.filter((by) =>
    labelTag(by) ? by === current || names.includes(by) : by !== 'class' || profileType(typeOf(query)).endsInClass,
  );
  return (
    <Select
      label="Group by"
      value={current}
      options={offered.map((by) => [by, GROUPING_WORDS[by].one])}
      onChange={(by) => change({ by: by === 'function' ? undefined : by })}
    />
  );
}

interface FunctionTableProps {
  selection: Selection;
  by?: Grouping;
  search?: string;
  /** Whether shares are of the whole selection, and not of what a pool or a focus leaves. */
  isShareOfWhole?: boolean;
  sortParameter?: string;
  /** With `onPick`, a name marks its row in a graph beside the table, and an arrow opens its function. */
  picked?: string;
  onPick?(row: FunctionRow, by: Grouping): void;
}

const SettledTable = memo(function SettledTable(props: FunctionTableProps): ReactNode {
  const { selection, by = 'function', search, isShareOfWhole, sortParameter = 'sort', picked, onPick } = props;
  const sortText = useParameter(sortParameter);
  const sort = sortText === 'total' || sortText === 'name' ? sortText : 'self';
  const result = useApi('functions', { ...selection, by, search, sort, limit: 100 });
  const hasSource = !!useSource(selection).data?.source;

  function nameCell(row: FunctionRow): ReactNode {
    const text = <RowName row={row} by={by} />;
    const name = row.function ?? row.name;
    const link = { to: '/function', changes: { ...selectionLink(selection), name } };
    const isCode = by === 'function' || by === 'line';
    if (!onPick || by === 'activity') return isCode ? <Link {...link}>{text}</Link> : text;
    return (
      <span className="with-action">
        <button type="button" className="plain" onClick={() => onPick(row, by)}>
          {text}
        </button>
        {isCode && hasSource && <SourceLink selection={selection} place={{ ...row, name }} />}
        {isCode && (
          <Link {...link} className="row-action" aria-label={`Open ${name}`} title="Lines, callers and callees">
            <ArrowRight />
          </Link>
        )}
      </span>
    );
  }

  return (
    <Loaded result={result}>
      {(answer) => (
        <>
          {answer.total === 0 ? (
            <NoSamples query={selection.query} basis={answer} />
          ) : (
            <FunctionRows
              rows={answer.functions}
              by={by}
              unit={answer.unit}
              shareBase={(isShareOfWhole && answer.selectionTotal) || answer.total}
              sort={sort}
              onSort={(key) => change({ [sortParameter]: key === 'self' ? undefined : key })}
              picked={picked}
              nameCell={nameCell}
            />
          )}
          <Trust basis={answer} share={shareOfSelection(answer)}>
            <RowCount shown={answer.functions.length} all={answer.functionCount} by={by} />
          </Trust>
        </>
      )}
    </Loaded>
  );
});

/** Its rows are drawn again only once typing has paused, so that they do not hold up the graph beside them. */
export function FunctionTable(props: FunctionTableProps): ReactNode {
  return <SettledTable {...props} search={useSettled(props.search)} />;
}
