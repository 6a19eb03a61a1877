import { CirclePause } from 'lucide-react';
import type { ReactNode } from 'react';
import { EVERY_SERVICE, isStopped, scopeName } from '../../../profile/rules.ts';
import { Link } from '../../components/link.tsx';
import { formatDateTime, plural } from '../../lib/format.ts';
import { useStops } from './requests.ts';

const MAX_NAMED_SERVICES = 5;

/** On every page, so that a stopped service is not taken for an idle or a lost one. */
export function StopBanner(): ReactNode {
  const stops = useStops().data?.stops ?? [];
  if (stops.length === 0) return null;
  const [{ service, fromMs, note }] = stops;
  const names =
    stops.length > MAX_NAMED_SERVICES ? plural(stops.length, 'service') : stops.map((stop) => stop.service).join(', ');
  const isOne = stops.length === 1 || service === EVERY_SERVICE;
  return (
    <aside className="stop-banner" aria-label="Sampling is switched off">
      <CirclePause />
      <span className="clip">
        <strong>Sampling is switched off for {isOne ? scopeName(service) : names}</strong>
        {isOne && ` since ${formatDateTime(fromMs)}${note && `: ${note}`}`}
      </span>
      <Link to="/control" changes={{ stop: service }} className="see-also">
        Details
      </Link>
    </aside>
  );
}

/** Says so in place of `children`, which would show an idle service, if that one is switched off. */
export function UnlessStopped({ service, children }: { service: string; children: ReactNode }): ReactNode {
  const stopped = useStops().data?.stops.map((stop) => stop.service) ?? [];
  return isStopped(stopped, service) ? <span className="badge warn">Switched off</span> : children;
}
