import { ArrowDown, ArrowUp } from 'lucide-react';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { formatCount } from '../lib/format.ts';

const PAGE_ROWS = 200;
const LAZY_ROWS = 30;
const LEAST_TEXT_PX = 110;

export interface Column<Row> {
  title: string;
  cell(row: Row): ReactNode;
  /** In CSS pixels. Numbers always get the room that they need, and text without a width shares the rest. */
  width?: number;
  isNumeric?: boolean;
  /** Left out where the table is narrow, as on a phone. */
  isOptional?: boolean;
  hint?: string;
  /** Makes the heading a button that asks for this order: numbers largest first, text from A. */
  sortKey?: string;
}

interface TableProps<Row> {
  columns: Column<Row>[];
  rows: Row[];
  keyOf(row: Row): string;
  sort?: string;
  onSort?(sortKey: string): void;
  isCurrent?(row: Row): boolean;
  /** Adds rows only as they are scrolled to. Each row in the page slows every frame of a graph beside it. */
  isLazy?: boolean;
}

function classOf({ isNumeric, isOptional }: Pick<Column<unknown>, 'isNumeric' | 'isOptional'>): string {
  return `${isNumeric ? 'numeric' : 'text'}${isOptional ? ' optional' : ''}`;
}

export function Table<Row>({ columns, rows, keyOf, sort, onSort, isCurrent, isLazy }: TableProps<Row>): ReactNode {
  const pageRows = isLazy ? LAZY_ROWS : PAGE_ROWS;
  const [limit, setLimit] = useState(pageRows);
  const more = useRef<HTMLButtonElement>(null);
  const hasMore = rows.length > limit;
  useEffect(() => {
    if (!isLazy || !more.current) return;
    const observer = new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && setLimit(limit + LAZY_ROWS));
    observer.observe(more.current);
    return () => observer.disconnect();
  }, [isLazy, limit, hasMore]);
  const sharing = columns.filter(({ width, isNumeric }) => !width && !isNumeric).length;
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {columns.map((column) => {
              const { title, width, isNumeric, hint, sortKey } = column;
              const isSorted = sortKey !== undefined && sortKey === sort;
              const order = isNumeric ? 'descending' : 'ascending';
              return (
                <th
                  key={title}
                  style={
                    width || isNumeric ? { minWidth: width } : { width: `${100 / sharing}%`, minWidth: LEAST_TEXT_PX }
                  }
                  className={classOf(column)}
                  title={hint}
                  aria-sort={isSorted ? order : undefined}
                >
                  {sortKey && onSort ? (
                    <button type="button" onClick={() => onSort(sortKey)}>
                      {title}
                      {isSorted && (isNumeric ? <ArrowDown /> : <ArrowUp />)}
                    </button>
                  ) : (
                    title
                  )}
                </th>
              );
            })}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, limit).map((row) => (
            <tr key={keyOf(row)} aria-current={isCurrent?.(row) || undefined}>
              {columns.map((column) => (
                <td key={column.title} className={classOf(column)} data-title={column.title}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {hasMore && (
        <button ref={more} type="button" className="more" onClick={() => setLimit(limit + pageRows)}>
          Show more ({formatCount(rows.length - limit)} left)
        </button>
      )}
    </div>
  );
}
