import {
  afterFailure,
  afterSuccess,
  type Channel,
  type ChannelFormat,
  FLAG_CHANNEL,
  nextMessage,
} from '../../../profile/findings/notifications.ts';
import type { Log } from '../../../runtime/log.ts';
import { meter } from '../../../runtime/telemetry.ts';
import { countOpenFindings } from '../../../store/compare/stored-findings.ts';
import type { Sql } from '../../../store/database.ts';
import {
  type Claim,
  claimNotification,
  claimTest,
  deleteChannel,
  finishTest,
  listChannelsWithSecrets,
  recordOutcome,
  releaseNotification,
  type Secrets,
  saveFlagChannel,
} from '../../../store/notification-queue.ts';
import { type Message, testFinding } from './channel-messages.ts';
import { post, TIMEOUT_MS } from './post.ts';

export interface NotifierSettings {
  webhookUrl?: string;
  webhookFormat?: ChannelFormat;
  webhookAuthorization?: string;
  /** Where people reach the dashboard. */
  publicUrl?: string;
  intervalMs: number;
}

/** If a worker dies while it delivers, another takes over after this long. */
const LEASE_MS = 6 * TIMEOUT_MS;
const MAX_A_ROUND = 100;

type Target = Channel & Secrets & { testMs: number | null };

/** Tells channels of findings. Any number of workers can run one: each finding is claimed in Postgres. */
export class Notifier {
  private readonly posts = meter().createCounter('fleetflame_notifications_total', {
    description: 'Messages to channels, by channel and outcome.',
  });
  private readonly open = meter().createGauge('fleetflame_open_findings', {
    description: 'Findings that have neither ended nor been muted, by service and kind.',
  });
  private counted: { service: string; kind: string }[] = [];
  private readonly flag?: Secrets;
  private isFlagStored = false;

  constructor(
    private readonly sql: Sql,
    private readonly settings: NotifierSettings,
    private readonly log: Log,
  ) {
    const { webhookUrl: url, webhookAuthorization: authorization = '' } = settings;
    this.flag = url ? { url, authorization } : undefined;
  }

  private async storeFlag(): Promise<void> {
    if (this.flag) await saveFlagChannel(this.sql, this.settings.webhookFormat ?? 'json', this.flag);
    else await deleteChannel(this.sql, FLAG_CHANNEL);
    this.isFlagStored = true;
  }

  async updateMetrics(): Promise<void> {
    const counts = await countOpenFindings(this.sql, Date.now());
    for (const { service, kind } of this.counted) this.open.record(0, { service_name: service, kind });
    for (const { service, kind, count } of counts) this.open.record(count, { service_name: service, kind });
    this.counted = counts;
  }

  private async listTargets(): Promise<Target[]> {
    let channels = await listChannelsWithSecrets(this.sql);
    // In a rolling change, a worker without the flag may have removed its channel.
    if (!this.isFlagStored || (this.flag && !channels.some(({ name }) => name === FLAG_CHANNEL))) {
      await this.storeFlag();
      channels = await listChannelsWithSecrets(this.sql);
    }
    return channels.map((channel) => (channel.name === FLAG_CHANNEL ? { ...channel, ...this.flag } : channel));
  }

  /** Sends the tests and the messages that are due. */
  async sendDue(stopping: AbortSignal): Promise<void> {
    let targets = await this.listTargets();
    // A channel that is down holds up the others once, and not for each finding.
    const failed = new Set<string>();
    for (let count = 0; count < MAX_A_ROUND && !stopping.aborted; count++) {
      await Promise.all(targets.filter(({ testMs, url }) => testMs && url).map((target) => this.test(target)));
      if (targets.every(({ name, url }) => !url || failed.has(name))) return;
      const claim = await claimNotification(this.sql, Date.now(), LEASE_MS);
      if (!claim) return;
      // A channel that is saved after this makes the finding due again. One that was saved before must be seen now.
      targets = await this.listTargets();
      const dueMs = Math.min(...(await Promise.all(targets.map((target) => this.tell(target, claim, failed)))));
      await releaseNotification(this.sql, claim, Number.isFinite(dueMs) ? dueMs : null);
    }
  }

  private async test(target: Target): Promise<void> {
    if (!(await claimTest(this.sql, target.name))) return;
    await finishTest(this.sql, target.name, await this.send(target, 'test', testFinding(Date.now())));
  }

  /** Brings one channel up to date on one finding, and returns when that is next needed. */
  private async tell(target: Target, { finding, deliveries }: Claim, failed: Set<string>): Promise<number> {
    const { intervalMs } = this.settings;
    const { name, format } = target;
    const next = () => nextMessage(target, finding, deliveries[name] ?? {}, Date.now(), intervalMs);
    const due = next();
    if (due && due.atMs <= Date.now()) {
      if (!target.url || failed.has(name)) return Date.now() + intervalMs;
      const delivery = deliveries[name] ?? {};
      const failure = await this.send(target, due.event, finding);
      if (failure) failed.add(name);
      deliveries[name] = failure
        ? afterFailure(delivery, format, Date.now(), intervalMs)
        : afterSuccess(delivery, due.event, Date.now());
    }
    return next()?.atMs ?? Number.POSITIVE_INFINITY;
  }

  private async send(target: Target, event: Message['event'], finding: Message['finding']): Promise<string> {
    const publicUrl = this.settings.publicUrl?.replace(/\/+$/, '') ?? '';
    const failure = await post(target, { event, finding, publicUrl, nowMs: Date.now() });
    this.posts.add(1, { channel: target.name, outcome: failure ? 'failed' : 'delivered' });
    if (failure) this.log.warn({ channel: target.name, finding: finding.id, cause: failure }, 'a notification failed');
    await recordOutcome(this.sql, target.name, failure, Date.now());
    return failure;
  }
}
