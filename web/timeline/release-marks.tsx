import type { ReactNode } from 'react';
import { Link } from '../components/link.tsx';
import { againstPrevious, type Release } from '../lib/comparisons.ts';
import { formatDateTime } from '../lib/format.ts';

const MAX_LABEL_PX = 130;
const LEAST_LABEL_PX = 10;

interface ReleaseMarksProps {
  releases: Release[];
  type: string;
  placesPx: number[];
  widthPx: number;
}

/** A line at each release, whose label leads to its comparison. A label takes the room up to the next line. */
export function ReleaseMarks({ releases, type, placesPx, widthPx }: ReleaseMarksProps): ReactNode {
  if (releases.length === 0 || placesPx.length !== releases.length) return null;
  const isOneService = releases.every(({ service }) => service === releases[0].service);
  return (
    <ul className="release-marks" aria-label="Releases">
      {releases.map((release, index) => {
        const { service, env, version, previous, atMs } = release;
        const left = placesPx[index];
        const roomPx = (placesPx[index + 1] ?? widthPx) - left;
        const isAtEnd = index === releases.length - 1 && roomPx < MAX_LABEL_PX / 2;
        const fitPx = isAtEnd ? left - (placesPx[index - 1] ?? 0) : roomPx;
        return (
          <li key={JSON.stringify([service, env, version])} style={{ left }} className={isAtEnd ? 'at-end' : ''}>
            <Link
              to="/compare"
              changes={againstPrevious(type, release)}
              className="clip"
              style={{ maxWidth: Math.max(LEAST_LABEL_PX, Math.min(MAX_LABEL_PX, fitPx)) }}
              title={`${service} ${version}${env && ` in ${env}`}, since ${formatDateTime(atMs)}. Click to compare it with ${previous}.`}
            >
              {isOneService ? version : `${service} ${version}`}
            </Link>
          </li>
        );
      })}
    </ul>
  );
}
