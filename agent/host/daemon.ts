import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../profile/errors.ts';
import type { Labels } from '../../profile/labels.ts';
import { MINUTE_MS } from '../../profile/time.ts';
import type { Control } from '../../proto/gen/fleetflame/v1/control_pb.ts';
import type { HostStatus } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import type { Log } from '../../runtime/log.ts';
import { Parts, type Stoppable } from '../../runtime/shutdown.ts';
import type { AttachRule } from './attach/attach-rules.ts';
import { AttachTurns } from './attach/turns.ts';
import { type BookPlace, RuleBook } from './control/rule-book.ts';
import { Steering } from './control/steering.ts';
import { attempt, Folder } from './folder.ts';
import { HostWatch } from './host-watch.ts';
import { MissedPods } from './kubernetes/missed-pods.ts';
import { type KubernetesSettings, NodePods } from './kubernetes/node-pods.ts';
import { lockFolder } from './lock.ts';
import { MAX_AGE_MS, Outbox, type QueuedWindow } from './outbox/outbox.ts';
import { Collector } from './spool/collector.ts';
import { RunRecords } from './spool/records.ts';
import { StateFile } from './state-file.ts';
import { openStateFolder } from './state-folder.ts';
import { upgradeState } from './state-upgrade.ts';
import { hostStatus } from './status.ts';
import { StreamClient } from './stream/client.ts';
import type { StreamCredentials } from './stream/credentials.ts';
import { AWAITING_SERVER } from './stream/session.ts';

export interface DaemonOptions {
  /** Ingest, as `HOST:PORT`. */
  server: string;
  credentials?: StreamCredentials;
  log: Log;
  /** The only spools to collect, besides those of JVMs that `attach` selects. With none, all on the host. */
  spools: string[];
  /** Where to keep the daemon's own folder. Default: in the first of `spools`, else the user's state folder. */
  state?: string;
  labels?: Labels;
  spoolLimitBytes?: number;
  spoolMaxAgeMs?: number;
  exactThreadNames?: boolean;
  attach?: AttachRule[];
  /** Agent options for the JVMs that it attaches to. */
  attachOptions?: string;
  /** The daemon serves one command, and its silence afterwards is no fault. */
  transient?: boolean;
  /** Whether the server's rules may put probes into JVMs. */
  allowProbes?: boolean;
  /** Where to keep the server's rules. Default: in the daemon's own folder. */
  ruleBook?: BookPlace;
  /** How often it looks for JVMs. It looks for windows at least as often. */
  scanIntervalMs?: number;
  /** Without it, the daemon never talks to Kubernetes. */
  kubernetes?: KubernetesSettings;
}

const DEFAULT_SPOOL_LIMIT_BYTES = 1 << 30;
const POLL_MS = 1000;
const SCAN_MS = 5000;
const REPORT_MS = 15_000;
/** How long a flush waits for a server that is connected but stores nothing. */
const SLOW_SERVER_MS = 30_000;
const LAST_RECORDS_MS = 3000;

/** Says whether `periodMs` has passed since it last said so. The first answer is yes. */
function every(periodMs: number): () => boolean {
  let dueMs = 0;
  return () => {
    if (performance.now() < dueMs) return false;
    dueMs = performance.now() + periodMs;
    return true;
  };
}

/** Collects the windows of a host's JVMs and delivers them to ingest. */
export class Daemon implements Stoppable {
  private readonly outbox: Outbox;
  private readonly records: RunRecords;
  private readonly collector: Collector;
  private readonly book: RuleBook;
  private readonly steering: Steering;
  private readonly watch?: HostWatch;
  private readonly missedPods?: MissedPods;
  private readonly client: StreamClient<QueuedWindow>;
  private readonly stopping = new AbortController();
  private readonly pollMs: number;
  private readonly polling: Promise<void>;
  private readonly isScanDue: () => boolean;
  private readonly isReportDue = every(REPORT_MS);
  private readonly isPruneDue = every(MINUTE_MS);
  private round: Promise<unknown> = Promise.resolve();
  private hasNews = false;
  private hasHeardRules = false;

  constructor(
    private readonly options: DaemonOptions,
    state: Folder,
    private readonly parts: Parts,
  ) {
    const { server, credentials, log, spools, labels = {}, attach = [], exactThreadNames = false } = options;
    const identity = new StateFile(state, 'daemon.json', { id: randomUUID(), spoolLimitBytes: 0 }, log);
    // A start without the flag must not drop the backlog that it allowed.
    const maxBytes = options.spoolLimitBytes ?? Math.max(identity.state.spoolLimitBytes, DEFAULT_SPOOL_LIMIT_BYTES);
    identity.state.spoolLimitBytes = maxBytes;
    attempt(() => identity.save());
    const records = new RunRecords(state, log);
    const outbox = new Outbox(state, { maxBytes, maxAgeMs: options.spoolMaxAgeMs ?? MAX_AGE_MS }, records.runs, log);
    upgradeState(outbox, records.runs);
    outbox.trim();
    const host = { name: (labels.host || hostname()).slice(0, 256), labels };
    const onChange = (): void => {
      this.hasNews = true;
    };
    const pods = options.kubernetes && parts.add(new NodePods(options.kubernetes, log));
    const onPodEnd = (): void => {
      if (!this.stopping.signal.aborted) void this.collectAll(this.stopping.signal);
    };
    const collector = new Collector({ outbox, records, host, pods, exactThreadNames, log, onChange, onPodEnd });
    const book = new RuleBook(options.ruleBook ?? { folder: state, name: 'rules.json' }, log);
    const steering = new Steering({ book, records, allowsProbes: options.allowProbes ?? false, log, onChange });
    if (spools.length === 0 || attach.length > 0) {
      const attachOptions = options.attachOptions ?? '';
      this.watch = new HostWatch({
        spools,
        rules: attach,
        attachOptions,
        collector,
        steering,
        records,
        turns: new AttachTurns(state, (request) => this.client.requestAttach(request), log),
        holdReason: (service) => this.attachHoldReason(service),
        pods,
        log,
        onChange,
      });
      this.missedPods = pods && new MissedPods(pods, host, records.runs, outbox.ledger);
    }
    const isTimeToScan = every(options.scanIntervalMs ?? SCAN_MS);
    // A short job's pod could otherwise come and go between two scans.
    this.isScanDue = () => isTimeToScan() || (pods?.hasStartedSince(Date.now() - SCAN_MS) ?? false);
    this.pollMs = Math.min(POLL_MS, options.scanIntervalMs ?? SCAN_MS);
    this.outbox = outbox;
    this.records = records;
    this.collector = collector;
    this.book = book;
    this.steering = steering;
    const onControl = (control: Control): void => this.obey(control);
    const status = (): HostStatus => this.status();
    const daemonId = identity.state.id;
    this.client = new StreamClient<QueuedWindow>({
      server,
      credentials,
      daemonId,
      hostName: host.name,
      source: outbox,
      status,
      onControl,
      log,
    });
    this.polling = this.poll();
  }

  /** Why windows are not getting through at present, or empty. */
  get trouble(): string {
    return this.client.trouble || this.outbox.heldReason;
  }

  get dashboardUrl(): string {
    return this.client.dashboardUrl;
  }

  isStopped(service: string): boolean {
    return this.steering.isStopped(service);
  }

  status(): HostStatus {
    const steered = new Map(this.collector.openRuns().map((run) => [run.id, this.steering.reportOf(run)]));
    const status = hostStatus(this.outbox, this.records, steered, this.watch?.unprofiled() ?? []);
    return { ...status, transient: this.options.transient ?? false, stopping: this.stopping.signal.aborted };
  }

  /** Waits until the spools say which services are stopped. A server that is slow to tell is given `patienceMs`. */
  async prepareSpools(patienceMs: number): Promise<void> {
    const endMs = performance.now() + patienceMs;
    while (!this.hasHeardRules && !this.trouble && performance.now() < endMs) await sleep(5);
    await this.nextRound(false);
  }

  /** Collects what is in the spools and waits for its delivery. A server that is away is given `patienceMs`. */
  async flush(patienceMs: number, signal?: AbortSignal): Promise<void> {
    this.client.hurry();
    await this.collectAll(signal);
    let progress = { settled: this.outbox.settledWindows, atMs: performance.now() };
    while (this.outbox.deliverableCount > 0 && !signal?.aborted) {
      const limitMs = this.client.isConnected ? Math.max(patienceMs, SLOW_SERVER_MS) : patienceMs;
      if (performance.now() - progress.atMs >= limitMs) return;
      await sleep(10);
      if (this.outbox.settledWindows > progress.settled) {
        progress = { settled: this.outbox.settledWindows, atMs: performance.now() };
      }
    }
  }

  /** Delivers for up to `waitMs`. A daemon whose folder is in its spool may then go with it, and says what is left. */
  async finish(waitMs: number): Promise<void> {
    await this.flush(waitMs, AbortSignal.timeout(waitMs));
    const { state, spools } = this.options;
    if (state || spools.length === 0 || !this.client.isConnected) return;
    this.outbox.giveUp();
    await this.flush(0, AbortSignal.timeout(LAST_RECORDS_MS));
  }

  /** Windows that are not delivered by now stay on disk for the next start. */
  async stop(): Promise<void> {
    if (this.stopping.signal.aborted) return;
    this.stopping.abort();
    await Promise.all([this.polling, this.watch?.stop()]);
    await this.round;
    await this.collector.finishRound(true).catch((error) => this.collector.tell('the spools', error));
    this.client.report(this.status());
    await this.client.stop();
    this.collector.close();
    this.outbox.close();
    await this.parts.stop();
  }

  /** An agent cannot be taken out again, so the stops must be known first. */
  private attachHoldReason(service: string): string {
    if (this.isStopped(service)) return 'Waiting to attach until sampling is resumed';
    return this.hasHeardRules ? '' : AWAITING_SERVER;
  }

  private obey(control: Control): void {
    if (this.stopping.signal.aborted) return;
    this.book.replace(control);
    this.hasHeardRules = true;
    this.watch?.attacher.retry();
    void this.nextRound(false);
  }

  private async poll(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      if (!(await this.nextRound(false))) await sleep(this.pollMs, undefined, { signal }).catch(() => {});
    }
  }

  private async collectAll(signal?: AbortSignal): Promise<void> {
    while ((await this.nextRound(true)) && !signal?.aborted);
  }

  /** Rounds never overlap. Each resolves with whether windows are left in the spools. */
  private nextRound(isThorough: boolean): Promise<boolean> {
    const round = this.round
      .then(() => this.collect(isThorough))
      .catch((error) => {
        this.collector.tell('the spools', error);
        return false;
      });
    this.round = round;
    return round;
  }

  private async collect(isThorough: boolean): Promise<boolean> {
    const { collector, client, records, steering } = this;
    for (const path of this.options.spools) {
      let spool: Folder | undefined;
      try {
        spool = Folder.open(path);
        steering.markSpool(spool);
        await collector.follow(spool);
      } catch (error) {
        collector.tell(path, error);
      } finally {
        spool?.close();
      }
    }
    const isScanDue = this.isScanDue();
    if (isScanDue) {
      await this.watch?.scan();
      collector.endVanishedRuns();
      this.missedPods?.record();
    }
    steering.steer(collector.openRuns(), isThorough || isScanDue);
    const hasMore = await collector.collect(isThorough || isScanDue, () => client.wake());
    if (this.outbox.ledger.deliverableCount > 0) client.wake();
    if (this.isReportDue() || (this.hasNews && !hasMore)) {
      this.hasNews = false;
      client.report(this.status());
    }
    if (this.isPruneDue()) {
      records.prune();
      this.outbox.prune();
    }
    return hasMore;
  }
}

export async function startDaemon(options: DaemonOptions): Promise<Daemon> {
  if (process.platform !== 'linux') throw new UserError('The daemon and the agent run on Linux only.');
  const parts = new Parts();
  try {
    const state = openStateFolder(options.state, options.spools);
    parts.add({ stop: async () => state.close() });
    parts.add(await lockFolder(state));
    state.removeDrafts();
    return new Daemon(options, state, parts);
  } catch (error) {
    await parts.stop();
    throw error;
  }
}
