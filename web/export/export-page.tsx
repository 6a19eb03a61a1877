import { type ReactNode, useDeferredValue, useMemo, useState } from 'react';
import { describeNarrowing } from '../../profile/narrowing-fields.ts';
import { wordsOf } from '../../profile/profile-types.ts';
import type { ExportedPage } from '../../services/query/api/export-schema.ts';
import { Card } from '../components/card.tsx';
import { SearchField } from '../components/controls.tsx';
import { type FunctionRow, FunctionRows, RowCount, RowName } from '../components/function-rows.tsx';
import { Empty, Trust } from '../components/states.tsx';
import { FlameTree } from '../flame/flame-tree.ts';
import { FlameView } from '../flame/flame-view.tsx';
import { formatDateTime, formatWeight } from '../lib/format.ts';

const ORDERS: Record<string, (a: FunctionRow, b: FunctionRow) => number> = {
  self: (a, b) => b.self - a.self || b.total - a.total,
  total: (a, b) => b.total - a.total,
  name: (a, b) => a.name.localeCompare(b.name),
};

/** What the file holds. Its reader may be in another zone and on another day, so times are given in full. */
function Heading({ page: { query, type, narrowing, graph } }: { page: ExportedPage }): ReactNode {
  const facts = {
    [wordsOf(type).total]: formatWeight(graph.total, graph.unit),
    Range: `${formatDateTime(graph.fromMs)} – ${formatDateTime(graph.toMs)} (${Intl.DateTimeFormat().resolvedOptions().timeZone})`,
    ...Object.fromEntries(describeNarrowing(narrowing).map(({ label, value }) => [label, value])),
  };
  return (
    <header className="export-heading">
      <h1>{query}</h1>
      <dl>
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt> <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
    </header>
  );
}

interface FunctionsProps {
  table: ExportedPage['table'];
  search: string;
  picked: string;
  onPick(name: string): void;
}

function Functions({ table, search, picked, onPick }: FunctionsProps): ReactNode {
  const [sort, setSort] = useState('self');
  const sorted = useMemo(() => table.functions.toSorted(ORDERS[sort]), [table, sort]);
  const rows = sorted.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
  return (
    <Card title="Functions" note="click one to mark it in the graph">
      <FunctionRows
        rows={rows}
        by="function"
        unit={table.unit}
        shareBase={table.total}
        sort={sort}
        onSort={setSort}
        picked={picked}
        nameCell={(row) => (
          <span className="with-action">
            <button type="button" className="plain" onClick={() => onPick(row.name === picked ? '' : row.name)}>
              <RowName row={row} by="function" />
            </button>
          </span>
        )}
      />
      <Trust basis={table} share={table.total / (table.selectionTotal || 1)}>
        <RowCount shown={rows.length} all={table.functionCount} by="function" />
      </Trust>
    </Card>
  );
}

/** The page of an HTML export. It has no server, and may have no URL or storage, as in a ticket's preview. */
export function ExportPage({ page }: { page: ExportedPage }): ReactNode {
  const tree = useMemo(() => new FlameTree(page.graph, { query: page.query }), [page]);
  const [zoomKey, setZoomKey] = useState('');
  const [search, setSearch] = useState('');
  const [picked, setPicked] = useState('');
  const tableSearch = useDeferredValue(search);
  const functions = useMemo(
    () => <Functions table={page.table} search={tableSearch} picked={picked} onPick={setPicked} />,
    [page, tableSearch, picked],
  );
  const searchField = (
    <SearchField
      label="Search frames"
      value={search}
      onChange={({ target }) => {
        setSearch(target.value);
        setPicked('');
      }}
    />
  );
  return (
    <main>
      <Heading page={page} />
      {page.graph.total === 0 ? (
        <>
          <Empty title="No samples in this selection" />
          <Trust basis={page.graph} />
        </>
      ) : (
        <div className="stacks fill">
          <Card title="Flame graph" className="graph-card" actions={searchField}>
            <FlameView
              tree={tree}
              type={page.type}
              search={search}
              picked={picked}
              zoomKey={zoomKey}
              onZoom={(key, isToMatch) => {
                setZoomKey(key);
                if (!isToMatch) setPicked('');
              }}
            />
          </Card>
          {functions}
        </div>
      )}
    </main>
  );
}
