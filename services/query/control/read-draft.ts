import { checkedSettings } from '../../../profile/control/rule-checks.ts';
import { quote, UserError } from '../../../profile/errors.ts';
import { DAY_MS, durationMsOrNaN, HOUR_MS, MINUTE_MS, parseDurationMs, parseTimeMs } from '../../../profile/time.ts';
import type { Draft } from '../../../store/control/stored-rules.ts';
import type { RuleDraft } from '../api/rules-schema.ts';

const DEFAULT_PROBE_MS = 15 * MINUTE_MS;
const MAX_PROBE_HOURS = 24;
const MAX_YEARS = 100;

function expiryMs(text: string, nowMs: number): number | null {
  if (/^never$/i.test(text)) return null;
  const isTime = Number.isNaN(durationMsOrNaN(text)) && /now|\d{4}/i.test(text);
  const timeMs = isTime ? parseTimeMs('expires', text, nowMs) : nowMs + parseDurationMs(text);
  if (timeMs > nowMs + MAX_YEARS * 365 * DAY_MS) {
    throw new UserError(
      `The expiry ${quote(text)} is more than ${MAX_YEARS} years away. For a lasting rule, use never.`,
    );
  }
  if (timeMs > nowMs) return timeMs;
  throw new UserError(`The expiry ${quote(text)} has already passed. Give a later one, such as 30m.`);
}

/** Checks a rule as it was written, and gives it in the form that is stored. */
export function readDraft({ selector, types = [], intervals = {}, probes = [], expires = '' }: RuleDraft): Draft {
  const settings = checkedSettings({ selector, types, intervals, probes });
  const hasProbes = settings.probes.length > 0;
  return (nowMs) => {
    if (expires.trim() === '') return { settings, expiresMs: hasProbes ? nowMs + DEFAULT_PROBE_MS : null };
    const expiresMs = expiryMs(expires.trim(), nowMs);
    if (hasProbes && (expiresMs ?? Number.POSITIVE_INFINITY) > nowMs + MAX_PROBE_HOURS * HOUR_MS) {
      throw new UserError(
        `A rule with probes must expire within ${MAX_PROBE_HOURS} hours. For a lasting probe, use the agent option probe=.`,
      );
    }
    return { settings, expiresMs };
  };
}
