import { someOf } from '../../profile/compare/design.ts';
import { INSTANCE_LABEL, labelValue } from '../../profile/labels.ts';
import { profileType } from '../../profile/profile-types.ts';
import type { Query } from '../../profile/selector.ts';
import type { Sql } from '../database.ts';
import type { Service } from '../services.ts';
import { type Census, countJvmRuns, cpuSeriesOf, withoutWarmUp } from './census.ts';

/** If the census is of only some of the JVMs that have windows: the others, and the share that it holds. */
export interface Uncounted {
  instances: string[];
  countedShare: number;
}

/** How long each JVM of a service ran that a query selects, but that wrote no window of its type. */
export async function quietDurationsMs(
  sql: Sql,
  service: Service,
  { type, matchers }: Query,
  { jvms, range, warmUpMs }: Census,
  { instances, countedShare }: Uncounted = { instances: [], countedShare: 1 },
): Promise<number[]> {
  if (!profileType(type).canBeZero) return [];
  const heard = new Set(['', ...instances, ...jvms.map(({ instance }) => instance)]);
  // Only an agent says when its JVM started. An import of one type says nothing of the others.
  const quiet = (await cpuSeriesOf(sql, service.id, range, matchers)).filter(
    ({ labels, runStartMs }) => runStartMs !== null && !heard.has(labelValue(labels, INSTANCE_LABEL)),
  );
  if (quiet.length === 0) return [];
  const counted = someOf(quiet, ({ id }) => id, Math.round(quiet.length * countedShare));
  const warm = await withoutWarmUp(sql, await countJvmRuns(sql, service.id, 'cpu', counted, range), range, warmUpMs);
  return warm.jvms.map(({ durationMs }) => durationMs);
}
