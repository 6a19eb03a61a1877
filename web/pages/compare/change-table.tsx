import type { ReactNode } from 'react';
import type { Caveat, Verdict } from '../../../profile/compare/comparison.ts';
import {
  describeThrough,
  eachOf,
  formatChange,
  formatInterval,
  formatPercent,
  formatRateChange,
} from '../../../profile/compare/wording.ts';
import { GROUPING_WORDS } from '../../../profile/grouping.ts';
import type { Grouping } from '../../../services/query/api/common.ts';
import type { DiffAnswer, DiffRow } from '../../../services/query/api/diff-schema.ts';
import { Card } from '../../components/card.tsx';
import { RowName, rowKey } from '../../components/function-rows.tsx';
import { GroupingSelect, useGrouping } from '../../components/function-table.tsx';
import { Empty, Loaded } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { type ParametersOf, useApi } from '../../lib/api.ts';
import { countText } from '../../lib/format.ts';
import { change } from '../../lib/location.ts';
import type { Selection } from '../../lib/use-selection.ts';

const CAVEATS: Record<Caveat, string> = {
  moved: 'Its weight only moved between a caller and a callee, as when a method is inlined.',
  steady: 'It costs the same as before while traffic changed, as background work does.',
  unobserved: 'The change lies in JVMs or times that the verdicts did not look at. Narrow the selection.',
  alone: 'It is all of the weight, so no other code shows whether traffic changed. Give requests.',
  quirk: 'The JIT may have given this weight to its caller in one of these few JVMs. Compare more of them.',
  mix: 'It runs for endpoints that only one side served, or a change in the mix of requests could explain it.',
};

export function VerdictBadge({ verdict, caveat }: { verdict: Verdict; caveat?: Caveat }): ReactNode {
  return (
    <span className={`badge ${verdict}`} title={caveat && CAVEATS[caveat]}>
      {caveat === 'moved' ? caveat : verdict}
    </span>
  );
}

/** A change and its interval, on an axis that all rows share. */
function Whisker({ row, reach }: { row: DiffRow; reach: number }): ReactNode {
  const { change, low = change, high = change } = row;
  const x = (value: number): string => `${50 + (46 * value) / reach}%`;
  return (
    <svg className={`whisker ${row.verdict}`} role="img" aria-label={formatInterval(row) || 'No interval'}>
      <title>{row.low === undefined ? 'No interval' : `95% interval: ${formatInterval(row)}`}</title>
      <line className="zero" x1="50%" x2="50%" y1="0" y2="100%" />
      <line x1={x(low)} x2={x(high)} y1="50%" y2="50%" />
      <circle cx={x(change)} cy="50%" r="2.5" />
    </svg>
  );
}

export type Comparison = Selection & ParametersOf<'diff'>;

interface ChangesProps {
  answer: DiffAnswer;
  rows: DiffRow[];
  by: Grouping;
  picked: string;
}

function Changes({ answer, rows, by, picked }: ChangesProps): ReactNode {
  const reach = rows.reduce((most, { change, low = change, high = change }) => Math.max(most, -low, high), 1e-9);
  const isPicked = (row: DiffRow): boolean => (row.function ?? row.name) === picked;
  const name = (row: DiffRow): ReactNode =>
    by === 'function' || by === 'line' ? (
      <span className="with-action">
        <button
          type="button"
          className="plain"
          onClick={() => change({ fn: isPicked(row) ? undefined : (row.function ?? row.name) })}
        >
          <RowName row={row} by={by} />
        </button>
      </span>
    ) : (
      <RowName row={row} by={by} />
    );
  const numeric = (title: string, hint: string, cell: (row: DiffRow) => ReactNode): Column<DiffRow> => ({
    title,
    hint,
    cell,
    isNumeric: true,
    isOptional: title !== 'Change',
  });
  const columns = [
    {
      title: GROUPING_WORDS[by].one,
      cell: (row: DiffRow) => (
        <>
          {name(row)}
          {row.endpoint && <div className="note clip">in {row.endpoint}</div>}
          {row.through && <div className="note clip">{describeThrough(row)}</div>}
        </>
      ),
    },
    { title: 'Verdict', width: 84, cell: (row: DiffRow) => <VerdictBadge verdict={row.verdict} caveat={row.caveat} /> },
    numeric('Base', 'Its share of the base', (row) => formatPercent(row.baseShare)),
    numeric('Query', 'Its share of the query', (row) => formatPercent(row.share)),
    numeric('Change', "At the base's traffic, as a share of the base", (row) => formatChange(row.change)),
    numeric('Interval', 'The 95% interval of the change', (row) => <Whisker row={row} reach={reach} />),
    numeric(`Each ${eachOf(answer)}`, "The change at the base's traffic", (row) =>
      formatRateChange(row.changeRate, answer),
    ),
  ];
  if (rows.length === 0) return <Empty title={`No ${GROUPING_WORDS[by].many.toLowerCase()}`} />;
  return <Table columns={columns} rows={rows} keyOf={rowKey} isCurrent={isPicked} isLazy />;
}

interface ChangeTableProps {
  comparison: Comparison;
  /** The comparison by function, which the graph and the summary rest on whatever the table's grouping. */
  answer: DiffAnswer;
  search: string;
  picked: string;
  /** Cards that go first. */
  children?: ReactNode;
}

/** Where the changes start, over each row's own change. */
export function ChangeTable({ comparison, answer, search, picked, children }: ChangeTableProps): ReactNode {
  const by = useGrouping();
  const grouped = useApi('diff', { ...comparison, by: by === 'function' ? undefined : by });
  const { functions = [], functionCount = 0 } = grouped.data ?? {};
  const rows = functions.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
  const cut = functionCount > functions.length ? `; ${countText(functions.length, functionCount)}` : '';
  return (
    <div className="changes">
      {children}
      {answer.culprits.length > 0 && (
        <Card title="Where it starts" note="each with all that it calls" className="culprits">
          <Changes answer={answer} rows={answer.culprits} by="function" picked={picked} />
        </Card>
      )}
      <Card
        title={GROUPING_WORDS[by].many}
        note={`by their own weight, findings first${cut}`}
        actions={<GroupingSelect query={comparison.query} />}
      >
        <Loaded result={grouped}>{(shown) => <Changes answer={shown} rows={rows} by={by} picked={picked} />}</Loaded>
      </Card>
    </div>
  );
}
