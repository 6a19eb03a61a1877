import { messageOf } from '../../../profile/errors.ts';
import type { Finding } from '../../../profile/findings.ts';
import { SECOND_MS } from '../../../profile/time.ts';
import type { Log } from '../../../runtime/log.ts';
import { claimNotification, markNotified, postponeNotification } from '../../../store/compare/findings.ts';
import type { Sql } from '../../../store/database.ts';

export interface WebhookSettings {
  webhookUrl?: string;
  /** Where people reach the dashboard. Without it, links are paths. */
  publicUrl?: string;
  intervalMs: number;
}

const TIMEOUT_MS = 10 * SECOND_MS;
/** If a worker dies while it delivers, another takes over after this long. */
const LEASE_MS = 6 * TIMEOUT_MS;
const MAX_A_ROUND = 20;

/** Chat services read `<…>` and `@all` as a link or a mention, and names are untrusted. */
function chatText({ sentence, link }: Finding): string {
  const escaped = sentence.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  return `${escaped.replaceAll('@', '@\u200b')} ${link}`;
}

async function post(url: string, finding: Finding): Promise<void> {
  // Most servers have no webhook, and need not load an HTTP client.
  const { send } = await import('../../../runtime/outbound.ts');
  const response = await send(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'idempotency-key': `fleetflame-${finding.foundMs}-${finding.id}` },
    body: JSON.stringify({ ...finding, text: chatText(finding) }),
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`It answered ${response.status}.`);
}

/** Posts the findings that are due. After a failure the rest wait for the next round. */
export async function notify(
  sql: Sql,
  { webhookUrl, publicUrl = '', intervalMs }: WebhookSettings,
  log: Log,
  stopping: AbortSignal,
): Promise<void> {
  for (let sent = 0; webhookUrl && sent < MAX_A_ROUND && !stopping.aborted; sent++) {
    const finding = await claimNotification(sql, Date.now(), LEASE_MS);
    if (!finding) return;
    try {
      await post(webhookUrl, { ...finding, link: publicUrl.replace(/\/+$/, '') + finding.link });
    } catch (error) {
      // The URL may hold a secret, so it stays out of the log.
      const cause = messageOf(error instanceof Error && error.cause ? error.cause : error);
      log.warn({ finding: finding.id, cause }, 'the webhook failed, and will be tried again');
      return postponeNotification(sql, finding.id, Date.now(), intervalMs);
    }
    await markNotified(sql, finding.id);
  }
}
