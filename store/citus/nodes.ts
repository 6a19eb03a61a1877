import type { ServiceLimit } from '../../profile/access.ts';
import { absentNode, type Queries } from '../database.ts';

export async function hasCitus(sql: Queries): Promise<boolean> {
  return (await sql`select from pg_extension where extname = 'citus'`).length > 0;
}

/** Those that Citus has spread over its nodes, partitions too. None on one Postgres. */
export async function distributedTables(sql: Queries): Promise<string[]> {
  if (!(await hasCitus(sql))) return [];
  const rows = await sql<{ name: string }[]>`select logicalrelid::text as name from pg_dist_partition`;
  return rows.map(({ name }) => name);
}

/** The names of the services that each node holds, by its host and port. Only the coordinator is asked. */
export async function servicesByNode(sql: Queries): Promise<Map<string, string[]>> {
  const rows = await sql<{ node: string; names: string[] }[]>`
    select nodename || ':' || nodeport as node, array_agg(name) as names
    from service_names join pg_dist_shard_placement on shardid = get_shard_id_for_distribution_column('services', service_id)
    group by 1`;
  return new Map(rows.map(({ node, names }) => [node, names]));
}

/** Reads rows of all services, or of those whose nodes answer. It is for upkeep: an answer to a user would hide a gap. */
export async function fromAnsweringNodes<Row>(
  sql: Queries,
  read: (limit: ServiceLimit) => Promise<Row[]>,
  onAbsent = (_node: string): void => {},
): Promise<Row[]> {
  let reachable: Map<string, string[]> | undefined;
  for (;;) {
    try {
      return await read(reachable ? [...reachable.values()].flat() : null);
    } catch (error) {
      const node = absentNode(error);
      if (!node) throw error;
      const isFirst = !reachable;
      reachable ??= await servicesByNode(sql);
      if (!reachable.delete(node) && !isFirst) throw error;
      onAbsent(node);
    }
  }
}
