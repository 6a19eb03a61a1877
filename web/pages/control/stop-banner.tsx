import { CirclePause } from 'lucide-react';
import type { ReactNode } from 'react';
import { EVERY_SERVICE, isStopped, scopeName } from '../../../profile/control/rules.ts';
import { sum } from '../../../profile/model.ts';
import { Link } from '../../components/link.tsx';
import { formatDateTime, plural } from '../../lib/format.ts';
import { useStops } from './control-api.ts';
import { RuleLink, useTypeOff } from './types-off.tsx';

const MAX_NAMED_SERVICES = 5;

/** On every page, so that a stopped service is not taken for an idle or a lost one. */
export function StopBanner(): ReactNode {
  const stops = useStops().data?.stops ?? [];
  if (stops.length === 0) return null;
  const [{ service, fromMs, note }] = stops;
  const nameOf = (stop: (typeof stops)[number]): string =>
    stop.isKnown ? scopeName(stop.service) : `${stop.service} (no such service is known)`;
  const names = stops.length > MAX_NAMED_SERVICES ? plural(stops.length, 'service') : stops.map(nameOf).join(', ');
  const isOne = stops.length === 1 || service === EVERY_SERVICE;
  return (
    <aside className="stop-banner" aria-label="Sampling is switched off">
      <CirclePause />
      <span>
        <strong>Sampling is switched off for {isOne ? nameOf(stops[0]) : names}</strong>
        {isOne && ` since ${formatDateTime(fromMs)}${note && `: ${note}`}`}
      </span>
      <Link to="/control" changes={{ stop: service }} className="see-also">
        Details
      </Link>
    </aside>
  );
}

interface UnlessStoppedProps {
  service: string;
  type?: string;
  children: ReactNode;
}

/** Says so in place of `children`, which would show an idle service, if it is switched off or rules keep `type` off. */
export function UnlessStopped({ service, type = '', children }: UnlessStoppedProps): ReactNode {
  const stopped = useStops().data?.stops.map((stop) => stop.service) ?? [];
  const offs = useTypeOff(service, type);
  if (isStopped(stopped, service)) return <span className="badge warn">Switched off</span>;
  if (offs.length === 0 || sum(offs.map(({ jvms }) => jvms)) < offs[0].serviceJvms) return children;
  const [{ ruleId }] = offs;
  return (
    <RuleLink ruleId={ruleId}>
      <span className="badge warn">Off by {ruleId === null ? 'a rule' : `rule ${ruleId}`}</span>
    </RuleLink>
  );
}
