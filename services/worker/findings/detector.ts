import type { DetailOf, FindingDetail, FindingKind } from '../../../profile/findings/findings.ts';
import { OWN_TYPES } from '../../../profile/profile-types.ts';
import { parseQuery } from '../../../profile/selector.ts';
import { SIGNAL_NAMES } from '../../../profile/signals.ts';
import { MINUTE_MS } from '../../../profile/time.ts';
import { type Group, listSeries } from '../../../store/catalog.ts';
import {
  insertFinding,
  readFinding,
  reviseFinding,
  type StoredFinding,
} from '../../../store/compare/stored-findings.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { Service } from '../../../store/services.ts';

/** The longest window, and some time for it to arrive. */
export const RECENT_MS = 12 * MINUTE_MS;
/** While all of a service is silent, its profiles may only be late. */
const LONGEST_SILENCE_MS = 45 * MINUTE_MS;

/** What the checks of one service work with. */
export interface Inspection {
  reader: Reader;
  service: Service;
  /** Those of all its types. */
  groups: Group[];
  /** Its findings that had not ended when the inspection began. */
  lasting: StoredFinding[];
  nowMs: number;
  /** How often detectors run. Their checks are spaced in multiples of it. */
  intervalMs: number;
}

/** Finds one kind of finding, and ends those that are over. It spaces its costly checks with `claimCheck`. */
export type Detector = (inspection: Inspection) => Promise<void>;

export function lastingOf<Kind extends FindingKind>({ lasting }: Inspection, kind: Kind) {
  return lasting.filter((finding): finding is StoredFinding<DetailOf<Kind>> => finding.detail.kind === kind);
}

/** Whether the JVMs that a query selects are gone. */
export async function hasStopped({ reader, groups, nowMs }: Inspection, query: string): Promise<boolean> {
  const newestMs = groups.reduce((newest, { lastMs }) => Math.max(newest, lastMs), nowMs - LONGEST_SILENCE_MS);
  const lately = { fromMs: Math.min(nowMs, newestMs) - RECENT_MS, toMs: Number.MAX_SAFE_INTEGER };
  const live = groups.filter(({ lastMs }) => lastMs > lately.fromMs);
  return (await listSeries(reader.sql, live, lately, 1, parseQuery(query).matchers)).length === 0;
}

/** Of the effects of one incident, the first in this order says the most about its cause. */
const MEASURES: string[] = [...OWN_TYPES.map(({ name }) => name), ...SIGNAL_NAMES];

export function byPrecedence(a: string, b: string): number {
  return MEASURES.indexOf(a) - MEASURES.indexOf(b);
}

export function measureOf(detail: FindingDetail): string {
  return ('signal' in detail && detail.signal) || detail.type;
}

export function hasEffect(detail: FindingDetail, name: string): boolean {
  return measureOf(detail) === name || Boolean(detail.effects?.some((effect) => effect.name === name));
}

/** Stores a finding or, if its subject has one already, adds the effects that are new to that. */
export async function report(
  { reader, service, nowMs }: Inspection,
  subject: string,
  detail: FindingDetail,
): Promise<void> {
  const earlier = await readFinding(reader.sql, service.id, subject);
  if (!earlier) return insertFinding(reader.sql, service.id, subject, detail, nowMs);
  const added = detail.effects?.filter(({ name }) => !hasEffect(earlier.detail, name)) ?? [];
  if (added.length === 0) return;
  const effects = [...(earlier.detail.effects ?? []), ...added].sort((a, b) => byPrecedence(a.name, b.name));
  const saysMore =
    detail.kind === earlier.detail.kind && byPrecedence(measureOf(detail), measureOf(earlier.detail)) < 0;
  await reviseFinding(reader.sql, service.id, earlier.id, { ...(saysMore ? detail : earlier.detail), effects });
}
