import type { Queries } from '../database.ts';

/** A table as Postgres's catalog has it. Names are quoted for SQL. */
export interface Table {
  name: string;
  /** Those that take a value: all but generated ones. */
  columns: string[];
  /** False for a partitioned table, whose rows are in its partitions. */
  holdsRows: boolean;
  /** For a partition, the clause that makes it one. */
  partitionClause: string | null;
  /** Its parent, and the tables that its foreign keys refer to. */
  needs: string[];
}

/** Every table but the record of migrations, each after those that it needs. */
export async function listTables(sql: Queries): Promise<Table[]> {
  const rows = await sql<{ description: Table }[]>`
    select json_build_object(
      'name', class.oid::regclass::text,
      'columns', array(
        select quote_ident(attname) from pg_attribute
        where attrelid = class.oid and attnum > 0 and not attisdropped and attgenerated = '' order by attnum),
      'holdsRows', relkind = 'r',
      'partitionClause', 'partition of ' || inhparent::regclass::text || ' ' || pg_get_expr(relpartbound, class.oid),
      'needs', array(
        select confrelid::regclass::text from pg_constraint where conrelid = class.oid and contype = 'f'
        union select inhparent::regclass::text where inhparent is not null)
    ) as description
    from pg_class class left join pg_inherits on inhrelid = class.oid
    where relnamespace = (select oid from pg_namespace where nspname = current_schema())
      and relkind in ('r', 'p') and relname <> 'schema_migrations'
    order by relname`;
  const unplaced = new Map(rows.map(({ description }) => [description.name, description]));
  const withNeeds = (name: string): Table[] => {
    const table = unplaced.get(name);
    unplaced.delete(name);
    return table ? [...table.needs.flatMap(withNeeds), table] : [];
  };
  return [...unplaced.keys()].flatMap(withNeeds);
}
