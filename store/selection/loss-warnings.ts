import { EVERY_SERVICE, scopeName } from '../../profile/control/rules.ts';
import { quote } from '../../profile/errors.ts';
import { DROPPED_LABELS_LABEL, SERVICE_LABEL } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { DETAIL_LOSSES, LOSS_CAUSES } from '../../profile/loss-causes.ts';
import { sum } from '../../profile/model.ts';
import { ceilTo, formatTime, SECOND_MS, type TimeRange } from '../../profile/time.ts';
import type { Group } from '../catalog.ts';
import { stopsDuring } from '../control/stops.ts';
import type { Queries } from '../database.ts';
import type { ServiceLoss } from '../losses.ts';

const MAX_NAMED = 3;
const MAX_NAMED_CAUSES = 20;
/** Single drops below this share change no conclusion. A lost window leaves a gap, and is always explained. */
const NOTABLE_DROPS = 0.01;

const CLAUSES = new Map(Object.entries(LOSS_CAUSES));
const DETAIL_WARNINGS = new Map(Object.entries(DETAIL_LOSSES));

const samplesIn = (losses: ServiceLoss[]): number => Math.round(sum(losses.map(({ samples }) => samples)));

/** The samples that were lost outright. */
export function droppedIn(losses: ServiceLoss[]): number {
  return samplesIn(losses.filter(({ cause }) => !DETAIL_WARNINGS.has(cause)));
}

function whenAndWhere(losses: ServiceLoss[]): string {
  const named = losses
    .slice(0, MAX_NAMED)
    .map(
      ({ service, fromMs, toMs }) =>
        `for ${quote(service)} between ${formatTime(fromMs)} and ${formatTime(ceilTo(toMs, SECOND_MS))}`,
    );
  if (losses.length > named.length) named.push(`and for ${losses.length - named.length} more services`);
  return named.join('; ');
}

/** One warning for each cause, the largest first. */
export function lossWarnings(losses: ServiceLoss[], storedSamples: number): string[] {
  const takenSamples = storedSamples + droppedIn(losses);
  const warnings = [...groupBy(losses, ({ cause }) => cause)].flatMap(([cause, ofCause]) => {
    if (DETAIL_WARNINGS.has(cause)) return `${DETAIL_WARNINGS.get(cause)}: ${whenAndWhere(ofCause)}.`;
    const samples = samplesIn(ofCause);
    if (cause === 'dropped' && samples < storedSamples * NOTABLE_DROPS) return [];
    const share = ((100 * samples) / takenSamples).toFixed(1);
    const amount = samples > 0 ? `${samples.toLocaleString('en')} samples (${share}%)` : 'Some samples';
    const why = CLAUSES.get(cause) ?? `their daemon gives the cause ${quote(cause)}`;
    return `${amount} were lost on their hosts, so totals read low: ${why}. This was ${whenAndWhere(ofCause)}.`;
  });
  return warnings.slice(0, MAX_NAMED_CAUSES);
}

/** For an answer that selects or groups by `labels`, if pushed samples of these groups may have lost one of them. */
export function droppedLabelWarnings(groups: Group[], serviceNames: Map<number, string>, labels: string[]): string[] {
  const has = (group: Group, name: string): boolean =>
    name === SERVICE_LABEL ||
    Object.hasOwn(group.labels, name) ||
    [...group.instanceLabels, ...group.tagNames].includes(name);
  const found = groups.find((group) => has(group, DROPPED_LABELS_LABEL) && labels.some((name) => !has(group, name)));
  return found
    ? [
        `Some samples of ${quote(serviceNames.get(found.serviceId) ?? '')} lost labels that had too many values, so selecting or grouping by those reads low. They have ${DROPPED_LABELS_LABEL}="true".`,
      ]
    : [];
}

/** Explains the gaps that stops left in a range, which would otherwise pass for idle time. */
export async function stopWarnings(
  sql: Queries,
  range: TimeRange,
  selected: { service: { name: string } }[],
): Promise<string[]> {
  const wanted = new Set([EVERY_SERVICE, ...selected.map(({ service }) => service.name)]);
  const stops = (await stopsDuring(sql, range)).filter(({ service }) => wanted.has(service));
  if (stops.length === 0) return [];
  const named = stops.slice(0, MAX_NAMED).map(({ service, fromMs, toMs }) => {
    const time = toMs === null ? `since ${formatTime(fromMs)}` : `from ${formatTime(fromMs)} to ${formatTime(toMs)}`;
    return `for ${scopeName(service)} ${time}`;
  });
  if (stops.length > named.length) named.push(`and ${stops.length - named.length} more times`);
  return [`Totals read low where sampling was switched off: ${named.join('; ')}.`];
}
