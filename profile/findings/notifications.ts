// Channels, and what each is due to be told of a finding.
import { type Static, Type } from 'typebox';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../time.ts';
import type { Finding } from './findings.ts';

export const CHANNEL_FORMATS = ['chat', 'teams', 'alertmanager', 'json'] as const;
export type ChannelFormat = (typeof CHANNEL_FORMATS)[number];

/** The channel that a worker's flags make. */
export const FLAG_CHANNEL = '--webhook-url';

/** All that may be shown of a channel. */
export const Channel = Type.Object({
  name: Type.String(),
  format: Type.Enum(CHANNEL_FORMATS),
  origin: Type.String({ description: 'The scheme, host and port of its URL.' }),
  hasAuthorization: Type.Boolean(),
  services: Type.Array(Type.String(), { description: 'Empty is all.' }),
  kinds: Type.Array(Type.String(), { description: 'Empty is all.' }),
  createdMs: Type.Number(),
  deliveredMs: Type.Union([Type.Number(), Type.Null()], { description: 'When it last took a message.' }),
  failedMs: Type.Union([Type.Number(), Type.Null()], { description: 'When it last did not.' }),
  failure: Type.String({ description: "Why not, with the start of the reply's body." }),
});
export type Channel = Static<typeof Channel>;

export type FindingEvent = 'found' | 'ended';

/** How far one channel has been told of one finding. */
export interface Delivery {
  told?: FindingEvent;
  /** When it was first told that, and when last. */
  firstMs?: number;
  lastMs?: number;
  /** Since then. */
  failures?: number;
  retryMs?: number;
}

/** Alertmanager resolves an alert by itself if it hears nothing of it for this long. */
export const ALERT_LIFE_MS = 10 * MINUTE_MS;
/** It keeps no alerts across a restart, so it asks that the resolved ones be repeated too. */
const REPEAT_RESOLVED_MS = 5 * MINUTE_MS;
const RETRY_FOR_MS = DAY_MS;

function matches(pattern: string, name: string): boolean {
  const [first, ...rest] = pattern.split('*');
  const last = rest.pop();
  if (last === undefined) return pattern === name;
  let from = name.startsWith(first) ? first.length : -1;
  for (const part of rest) {
    const at = from < 0 ? -1 : name.indexOf(part, from);
    from = at < 0 ? -1 : at + part.length;
  }
  return from >= 0 && name.slice(from).endsWith(last);
}

export function isRoutedTo({ services, kinds }: Pick<Channel, 'services' | 'kinds'>, finding: Finding): boolean {
  const isOfService = services.length === 0 || services.some((pattern) => matches(pattern, finding.service));
  return isOfService && (kinds.length === 0 || kinds.includes(finding.kind));
}

interface Due {
  event: FindingEvent;
  atMs: number;
}

function nextAlert(finding: Finding, delivery: Delivery, nowMs: number, repeatMs: number): Due | undefined {
  const { endedMs, mutedUntilMs } = finding;
  const { told, firstMs = 0, lastMs = 0 } = delivery;
  if (endedMs === undefined && !mutedUntilMs) return { event: 'found', atMs: told === 'found' ? lastMs + repeatMs : 0 };
  if (told === 'found' && nowMs < lastMs + ALERT_LIFE_MS) return { event: 'ended', atMs: 0 };
  if (told === 'ended' && nowMs < firstMs + REPEAT_RESOLVED_MS) return { event: 'ended', atMs: lastMs + repeatMs };
  return endedMs === undefined && mutedUntilMs ? { event: 'found', atMs: mutedUntilMs } : undefined;
}

function nextPost(channel: Channel, finding: Finding, { told }: Delivery, nowMs: number): Due | undefined {
  const { foundMs, endedMs, mutedUntilMs } = finding;
  if (!told) {
    // What outlasts a mute or an outage of the channel is still news.
    const isNews = endedMs === undefined || (!mutedUntilMs && nowMs < foundMs + RETRY_FOR_MS);
    return isNews && foundMs >= channel.createdMs ? { event: 'found', atMs: mutedUntilMs ?? 0 } : undefined;
  }
  if (mutedUntilMs) return undefined;
  // Receivers of the flag's JSON take each post for a new finding.
  if (told === 'ended' || (channel.name === FLAG_CHANNEL && channel.format === 'json')) return undefined;
  return endedMs !== undefined && nowMs < endedMs + RETRY_FOR_MS ? { event: 'ended', atMs: 0 } : undefined;
}

/** What a channel is to be told next, and from when. `intervalMs` is the worker's. */
export function nextMessage(
  channel: Channel,
  finding: Finding,
  delivery: Delivery,
  nowMs: number,
  intervalMs: number,
): Due | undefined {
  if (!isRoutedTo(channel, finding)) return undefined;
  const due =
    channel.format === 'alertmanager'
      ? nextAlert(finding, delivery, nowMs, Math.min(MINUTE_MS, 2 * intervalMs))
      : nextPost(channel, finding, delivery, nowMs);
  return due && { ...due, atMs: Math.max(due.atMs, delivery.retryMs ?? 0) };
}

export function afterSuccess({ told, firstMs }: Delivery, event: FindingEvent, nowMs: number): Delivery {
  return { told: event, firstMs: told === event ? firstMs : nowMs, lastMs: nowMs };
}

/** The gap doubles with each failure. */
export function afterFailure(delivery: Delivery, format: ChannelFormat, nowMs: number, intervalMs: number): Delivery {
  const { failures = 0 } = delivery;
  const gapMs = Math.min(format === 'alertmanager' ? MINUTE_MS : HOUR_MS, intervalMs * 2 ** failures);
  return { ...delivery, failures: failures + 1, retryMs: nowMs + gapMs };
}
