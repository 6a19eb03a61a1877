import type { ReactNode } from 'react';
import type { TypeOff } from '../../../services/query/api/rules-schema.ts';
import { Link } from '../../components/link.tsx';
import { formatCount, plural } from '../../lib/format.ts';
import { SLOW_REFRESH_MS, useRules } from './control-api.ts';

const MAX_NOTES = 3;

/** The rules that now leave a type out, in one service or in any. */
export function useTypeOff(service: string | undefined, type: string): TypeOff[] {
  const typesOff = useRules(SLOW_REFRESH_MS).data?.typesOff ?? [];
  return typesOff.filter((off) => off.type === type && (service === undefined || off.service === service));
}

export function RuleLink({ ruleId, children }: { ruleId: number | null; children: ReactNode }): ReactNode {
  if (ruleId === null) return children;
  return (
    <Link to="/control" changes={{ rule: String(ruleId) }} className="see-also">
      {children}
    </Link>
  );
}

/** Explains a view that is empty because of a rule. */
export function TypeOffNote({ service, type }: { service?: string; type: string }): ReactNode {
  return useTypeOff(service, type)
    .slice(0, MAX_NOTES)
    .map((off, index) => (
      <p key={`${off.service} ${off.ruleId ?? `hidden ${index}`}`}>
        <RuleLink ruleId={off.ruleId}>
          {off.ruleId === null ? 'A rule for more services' : `Rule ${off.ruleId}`}
        </RuleLink>{' '}
        keeps {type} off in {formatCount(off.jvms)} of {plural(off.serviceJvms, 'JVM')} of {off.service}.
      </p>
    ));
}
