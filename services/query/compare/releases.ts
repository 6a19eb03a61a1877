import { releasesOf } from '../../../profile/compare/releases.ts';
import { ENVIRONMENT_LABEL, labelValue } from '../../../profile/labels.ts';
import { floorTo, MINUTE_MS } from '../../../profile/time.ts';
import { listVersionLives } from '../../../store/compare/versions.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { Selection } from '../../../store/selection/selection.ts';
import type { TimelineAnswer } from '../api/timeline.ts';

const MAX_RELEASES = 100;

/** The releases that came in the range, to the selected services and environments. */
export async function releasesIn(
  { sql }: Reader,
  { services, type, range }: Selection,
): Promise<TimelineAnswer['releases']> {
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
