import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../profile/errors.ts';
import { HOUR_MS, SECOND_MS } from '../../../profile/time.ts';
import type { Log } from '../../../runtime/log.ts';
import { fromAnsweringNodes } from '../../../store/citus/nodes.ts';
import type { Sql } from '../../../store/database.ts';
import { listServices } from '../../../store/services.ts';
import { Notifier, type NotifierSettings } from '../notifications/notifier.ts';
import { roundsATurn } from '../schedule.ts';
import { newlyDeadlockedServiceIds } from './deadlocks.ts';

const URGENT_INTERVAL_MS = 10 * SECOND_MS;
/** Someone may be waiting for a test. */
const SEND_INTERVAL_MS = 2 * SECOND_MS;

/**
 * Runs the findings job for each service with new data, and sends what it finds, until `stopping`. They are in no queue, where
 * summaries would wait behind them: workers share the work by claiming each look and delivery in Postgres.
 */
export async function watchForFindings(
  sql: Sql,
  settings: NotifierSettings,
  find: (serviceId: number) => Promise<void>,
  log: Log,
  stopping: AbortSignal,
): Promise<void> {
  const repeat = async (work: () => Promise<void>, everyMs = settings.intervalMs): Promise<void> => {
    while (!stopping.aborted) {
      await sleep(everyMs, undefined, { signal: stopping }).catch(() => {});
      if (stopping.aborted) return;
      await work().catch((error) => log.warn({ cause: messageOf(error) }, 'findings could not be looked for or sent'));
    }
  };
  /** When each service last changed. A look that was not yet due then may come due for a while after. */
  let changes = new Map<number, { serials: string; atMs: number }>();
  let round = 0;
  const look = async (): Promise<void> => {
    const services = await fromAnsweringNodes(sql, (limit) => listServices(sql, limit));
    changes = new Map(
      services.map(({ id, lastSerial, totalledSerial }) => {
        const [known, serials] = [changes.get(id), `${lastSerial}/${totalledSerial}`];
        return [id, known?.serials === serials ? known : { serials, atMs: Date.now() }];
      }),
    );
    const changed = [...changes].filter(([, { atMs }]) => Date.now() - atMs < 2 * HOUR_MS);
    const rounds = roundsATurn(changed.length);
    round++;
    for (const [id] of changed) if ((round + id) % rounds === 0) await find(id);
  };
  const notifier = new Notifier(sql, settings, log);
  // In a large fleet a service's turn comes only every few minutes.
  const lookUrgently = async (): Promise<void> => {
    for (const id of await newlyDeadlockedServiceIds(sql, Date.now())) await find(id);
    await notifier.updateMetrics();
  };
  const urgentMs = Math.min(settings.intervalMs, URGENT_INTERVAL_MS);
  const sendMs = Math.min(settings.intervalMs, SEND_INTERVAL_MS);
  await Promise.all([repeat(look), repeat(lookUrgently, urgentMs), repeat(() => notifier.sendDue(stopping), sendMs)]);
}
