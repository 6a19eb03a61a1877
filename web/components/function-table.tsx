import { ArrowRight } from 'lucide-react';
import { memo, type ReactNode } from 'react';
import type { FunctionsAnswer } from '../../services/query/api/functions.ts';
import { useApi } from '../lib/api.ts';
import { formatCount, plural } from '../lib/format.ts';
import { useSettled } from '../lib/hooks.ts';
import { change, useParameter } from '../lib/location.ts';
import type { Selection } from '../lib/selection.ts';
import { FunctionName, weightColumn } from './cells.tsx';
import { Link } from './link.tsx';
import { Empty, Loaded, NoSamples, Trust } from './states.tsx';
import { type Column, Table } from './table.tsx';

type Row = FunctionsAnswer['functions'][number];

interface FunctionTableProps {
  selection: Selection;
  pool?: string;
  search?: string;
  /** Whether shares are of the whole selection, and not of the pool. */
  isShareOfWhole?: boolean;
  sortParameter?: string;
  /** With `onPick`, a name marks the function in a graph beside the table, and an arrow opens its page. */
  picked?: string;
  onPick?(name: string): void;
}

const SettledTable = memo(function SettledTable(props: FunctionTableProps): ReactNode {
  const { selection, pool, search, isShareOfWhole, sortParameter = 'sort', picked, onPick } = props;
  const sortText = useParameter(sortParameter);
  const sort = sortText === 'total' || sortText === 'name' ? sortText : 'self';
  const result = useApi('functions', { ...selection, pool, search, sort, limit: 100 });
  const whole = useApi('functions', { ...selection, limit: 1 }, { enabled: !!pool });
  const wholeTotal = pool ? whole.data?.total : undefined;

  function nameCell({ name, kind }: Row): ReactNode {
    const text = <FunctionName name={name} kind={kind} />;
    const link = { to: '/function', changes: { q: selection.query, name } };
    if (!onPick) return <Link {...link}>{text}</Link>;
    return (
      <span className="with-action">
        <button type="button" className="plain clip" onClick={() => onPick(name)}>
          {text}
        </button>
        <Link {...link} className="row-action" aria-label={`Open ${name}`} title="Lines, callers and callees">
          <ArrowRight />
        </Link>
      </span>
    );
  }

  function columnsOf({ total, unit }: FunctionsAnswer): Column<Row>[] {
    const all = isShareOfWhole ? (wholeTotal ?? total) : total;
    return [
      { title: 'Function', cell: nameCell, sortKey: 'name' },
      { ...weightColumn('Self', (row: Row) => row.self, all, unit), sortKey: 'self', hint: 'In the function itself' },
      {
        ...weightColumn('Total', (row: Row) => row.total, all, unit),
        sortKey: 'total',
        hint: 'With all that it calls',
      },
    ];
  }

  if (isShareOfWhole && !whole.data) return <Loaded result={whole}>{() => null}</Loaded>;
  return (
    <Loaded result={result}>
      {(answer) => (
        <>
          {answer.total === 0 ? (
            <NoSamples />
          ) : answer.functions.length === 0 ? (
            <Empty title="No function matches">Search for a shorter part of the name.</Empty>
          ) : (
            <Table
              columns={columnsOf(answer)}
              rows={answer.functions}
              keyOf={(row) => `${row.kind} ${row.name}`}
              sort={sort}
              onSort={(key) => change({ [sortParameter]: key === 'self' ? undefined : key })}
              isCurrent={(row) => row.name === picked}
            />
          )}
          <Trust basis={answer} share={wholeTotal ? answer.total / wholeTotal : 1}>
            <span className="clip">
              {answer.functionCount > answer.functions.length && `${formatCount(answer.functions.length)} of `}
              {plural(answer.functionCount, 'function')}
            </span>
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
