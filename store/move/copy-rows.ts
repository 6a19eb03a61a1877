import type { Queries } from '../database.ts';
import type { Table } from './tables.ts';

const BATCH_BYTES = 2 << 20;
const BATCH_ROWS = 10_000;

/** Where a table's rows lie, in batches of bounded size. A row may have a few bytes or a few megabytes. */
async function* batchesOf(sql: Queries, { name, columns }: Table): AsyncGenerator<string[]> {
  const bytes = columns.map((column) => `coalesce(pg_column_size(${column}), 0)`).join(' + ');
  await sql.unsafe(`declare places no scroll cursor for select ctid::text as place, ${bytes} as bytes from ${name}`);
  for (;;) {
    const rows = await sql.unsafe<{ place: string; bytes: number }[]>(`fetch ${BATCH_ROWS} from places`);
    if (rows.length === 0) break;
    for (let next = 0; next < rows.length; ) {
      const batch: string[] = [];
      for (let batchBytes = 0; next < rows.length && batchBytes < BATCH_BYTES; next++) {
        batch.push(rows[next].place);
        batchBytes += rows[next].bytes;
      }
      yield batch;
    }
  }
  await sql`close places`;
}

/**
 * Copies a table's rows, and returns how many. They travel as Postgres's own text, which is exact and the same in every
 * version. COPY would not stream: the embedded database makes a whole reply before it sends any.
 */
export async function copyRows(source: Queries, target: Queries, table: Table): Promise<number> {
  const columns = table.columns.join(', ');
  let copied = 0;
  for await (const places of batchesOf(source, table)) {
    const [{ rows }] = await source.unsafe<{ rows: string }[]>(
      `select array_agg(whole_row)::text as rows from ${table.name} whole_row where ctid = any($1::text::tid[])`,
      [`{"${places.join('","')}"}`],
    );
    const { count } = await target.unsafe(
      `insert into ${table.name} (${columns}) overriding system value
       select ${columns} from unnest($1::text::${table.name}[])`,
      [rows],
    );
    copied += count;
  }
  return copied;
}
