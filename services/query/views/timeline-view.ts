import { releasesOf } from '../../../profile/compare/releases.ts';
import { ENVIRONMENT_LABEL, labelValue } from '../../../profile/labels.ts';
import { floorTo, MINUTE_MS, SECOND_MS, WINDOW_MS } from '../../../profile/time.ts';
import { listVersionLives } from '../../../store/compare/versions.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { type Selection, select } from '../../../store/selection/selection.ts';
import { SPLIT_BY_POOL, type TimelineAnswer, type TimelineQuery } from '../api/timeline-schema.ts';

/** A window reaches the store a moment after it ends. */
export const ARRIVAL_MS = WINDOW_MS + 3 * SECOND_MS;
const MAX_RELEASES = 100;

/** The releases that came in the range, to the selected services and environments. */
async function releasesIn({ sql }: Reader, { services, type, range }: Selection): Promise<TimelineAnswer['releases']> {
  const selected = new Map(
    services.map(({ service, wholeGroups, series }) => {
      const envs = new Set([...wholeGroups, ...series].map(({ labels }) => labelValue(labels, ENVIRONMENT_LABEL)));
      return [service.id, { name: service.name, envs }];
    }),
  );
  return releasesOf(await listVersionLives(sql, [...selected.keys()], [type]))
    .flatMap(({ serviceId, env, version, previous, firstMs }) => {
      const service = selected.get(serviceId);
      const isShown = service?.envs.has(env) && firstMs >= floorTo(range.fromMs, MINUTE_MS) && firstMs < range.toMs;
      return service && isShown
        ? { service: service.name, env, version, previous: previous.version, atMs: firstMs }
        : [];
    })
    .slice(-MAX_RELEASES);
}

export async function timeline(reader: Reader, parameters: TimelineQuery): Promise<TimelineAnswer> {
  const { splitBy = '', points, limit } = parameters;
  const isByPool = splitBy === SPLIT_BY_POOL;
  const selection = await select(reader, parameters, {
    splitBy,
    needs: { series: isByPool ? 'windows' : 'instance-totals' },
  });
  const { figures, buckets } = await selection.series({
    points,
    splitBy: isByPool ? 'pool' : (labels) => labelValue(labels, splitBy),
  });
  return {
    ...figures,
    ...buckets.ranked(limit),
    stepMs: buckets.stepMs,
    edgesMs: buckets.edgesMs,
    completeUntilMs: reader.nowMs - ARRIVAL_MS,
    releases: await releasesIn(reader, selection),
  };
}
