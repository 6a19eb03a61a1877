import type { ReactNode } from 'react';
import type { Caveat, Verdict } from '../../../profile/compare/model.ts';
import {
  eachOf,
  formatChange,
  formatInterval,
  formatPercent,
  formatRateChange,
} from '../../../profile/compare/wording.ts';
import type { DiffAnswer, DiffRow } from '../../../services/query/api/diff.ts';
import { Card } from '../../components/card.tsx';
import { FunctionName } from '../../components/cells.tsx';
import { Empty } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { formatCount } from '../../lib/format.ts';
import { change } from '../../lib/location.ts';

const CAVEATS: Record<Caveat, string> = {
  moved: 'Its weight only moved between a caller and a callee, as when a method is inlined.',
  steady: 'It costs the same as before while traffic changed, as background work does.',
  unobserved: 'The change lies in JVMs or times that the verdicts did not look at. Narrow the selection.',
  alone: 'It is all of the weight, so no other code shows whether traffic changed. Give requests.',
  quirk: 'The JIT may have given this weight to its caller in one of these few JVMs. Compare more of them.',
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

function columnsOf(answer: DiffAnswer, rows: DiffRow[], picked: string): Column<DiffRow>[] {
  const reach = rows.reduce((most, { change, low = change, high = change }) => Math.max(most, -low, high), 1e-9);
  const name = (row: DiffRow): ReactNode => (
    <span className="with-action">
      <button
        type="button"
        className="plain clip"
        onClick={() => change({ fn: row.name === picked ? undefined : row.name })}
      >
        <FunctionName name={row.name} kind={row.kind} />
      </button>
    </span>
  );
  const numeric = (title: string, width: number, hint: string, cell: (row: DiffRow) => ReactNode): Column<DiffRow> => ({
    ...{ title, width, hint, cell },
    isNumeric: true,
  });
  return [
    { title: 'Function', cell: name },
    { title: 'Verdict', width: 78, cell: (row) => <VerdictBadge verdict={row.verdict} caveat={row.caveat} /> },
    numeric('Base', 54, 'Its share of the base', (row) => formatPercent(row.baseShare)),
    numeric('Query', 54, 'Its share of the query', (row) => formatPercent(row.share)),
    numeric('Change', 62, "At the base's traffic, as a share of the base", (row) => formatChange(row.change)),
    numeric('Interval', 72, 'The 95% interval of the change', (row) => <Whisker row={row} reach={reach} />),
    numeric(`Each ${eachOf(answer)}`, 134, "The change at the base's traffic", (row) =>
      formatRateChange(row.changeRate, answer),
    ),
  ];
}

/** Where the changes start, over every function's own change. */
export function ChangeTable({
  answer,
  search,
  picked,
}: {
  answer: DiffAnswer;
  search: string;
  picked: string;
}): ReactNode {
  const { culprits, functions, functionCount } = answer;
  const shared = {
    keyOf: (row: DiffRow) => row.name,
    isCurrent: (row: DiffRow) => row.name === picked,
  };
  const rows = functions.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
  const cut =
    functionCount > functions.length
      ? `; the first ${formatCount(functions.length)} of ${formatCount(functionCount)}`
      : '';
  return (
    <div className="changes">
      {culprits.length > 0 && (
        <Card title="Where it starts" note="each with all that it calls" className="culprits">
          <Table {...shared} columns={columnsOf(answer, culprits, picked)} rows={culprits} />
        </Card>
      )}
      <Card title="Functions" note={`by their own weight, findings first${cut}`}>
        {rows.length > 0 ? (
          <Table {...shared} columns={columnsOf(answer, functions, picked)} rows={rows} />
        ) : (
          <Empty title="No functions" />
        )}
      </Card>
    </div>
  );
}
