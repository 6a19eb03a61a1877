import { groupBy } from '../lists.ts';

/** When one version of a service ran in one environment, in whole minutes. */
export interface VersionLife {
  serviceId: number;
  type: string;
  env: string;
  version: string;
  firstMs: number;
  lastMs: number;
}

export interface Release extends VersionLife {
  previous: VersionLife;
}

const versionOrder = new Intl.Collator('en', { numeric: true });

/** Each version that followed another, oldest first. Its predecessor is the one that ran last before it came. */
export function releasesOf(lives: VersionLife[]): Release[] {
  const lines = groupBy(lives, ({ serviceId, type, env }) => JSON.stringify([serviceId, type, env]));
  const releases = [...lines.values()].flatMap((line) => {
    line.sort((a, b) => a.firstMs - b.firstMs || versionOrder.compare(a.version, b.version));
    return line.slice(1).map((life, index) => {
      const seenMs = ({ lastMs }: VersionLife): number => Math.min(lastMs, life.firstMs);
      let previous = line[index];
      for (let earlier = index - 1; earlier >= 0 && previous.lastMs < life.firstMs; earlier--) {
        if (seenMs(line[earlier]) > seenMs(previous)) previous = line[earlier];
      }
      return { ...life, previous };
    });
  });
  return releases.sort((a, b) => a.firstMs - b.firstMs);
}
