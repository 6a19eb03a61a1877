import { isPinnedTo, isWithin, type ServiceLimit } from '../../../profile/access.ts';
import { EVERY_SERVICE } from '../../../profile/control/rules.ts';
import { quote, UserError } from '../../../profile/errors.ts';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { readSelector } from '../../../profile/selector-syntax.ts';
import { type LogEntry, MAX_LOG_ENTRIES, readLog } from '../../../store/control/changes.ts';
import { type Stop, servicesNamedLike } from '../../../store/control/stops.ts';
import type { Sql } from '../../../store/database.ts';
import type { SamplingAnswer } from '../api/rules-schema.ts';

/** A wider rule's selector, probes and note may speak of other services, so a limited token is not shown it. */
export function isRuleVisible(limit: ServiceLimit, { selector }: { selector: string }): boolean {
  return limit === null || isPinnedTo(limit, readSelector(selector));
}

export function checkRuleWithin(limit: ServiceLimit, rule: { selector: string }): void {
  if (isRuleVisible(limit, rule)) return;
  throw new UserError(
    `The token is limited to some services, so the selector must name one, as in {${SERVICE_LABEL}=${JSON.stringify(limit?.[0])}}.`,
    'forbidden',
  );
}

const isSwitchVisible = (limit: ServiceLimit, service: string): boolean =>
  service === EVERY_SERVICE || isWithin(limit, service);

export async function visibleStops(sql: Sql, limit: ServiceLimit, all: Stop[]): Promise<SamplingAnswer['stops']> {
  const stops = all.filter(({ service }) => isSwitchVisible(limit, service));
  const names = stops.map(({ service }) => service).filter((service) => service !== EVERY_SERVICE);
  const known = new Set([EVERY_SERVICE, ...(names.length > 0 ? await servicesNamedLike(sql, names) : [])]);
  return stops.map((stop) => ({ ...stop, isKnown: known.has(stop.service) }));
}

/** A service may be stopped before it first runs. But a name that differs only in case from a known one is a slip. */
export async function checkSpelling(sql: Sql, limit: ServiceLimit, service: string): Promise<void> {
  if (service === EVERY_SERVICE) return;
  const similar = (await servicesNamedLike(sql, [service])).filter((name) => isWithin(limit, name));
  if (similar.length === 0 || similar.includes(service)) return;
  throw new UserError(`Nothing was stopped: there is no service ${quote(service)}. Did you mean ${quote(similar[0])}?`);
}

/** Newest first. */
export async function visibleLog(sql: Sql, limit: ServiceLimit, count: number): Promise<LogEntry[]> {
  if (limit === null) return readLog(sql, count);
  const isVisible = ({ action, subject, selector }: LogEntry): boolean =>
    action === 'stopped' || action === 'resumed'
      ? isSwitchVisible(limit, subject)
      : selector !== '' && isRuleVisible(limit, { selector });
  return (await readLog(sql, MAX_LOG_ENTRIES)).filter(isVisible).slice(0, count);
}
