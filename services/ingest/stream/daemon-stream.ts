import { setTimeout as sleep } from 'node:timers/promises';
import { type ServerDuplexStream, status } from '@grpc/grpc-js';
import { checkWithin, type Grant } from '../../../profile/access.ts';
import { messageOf, UserError } from '../../../profile/errors.ts';
import { checkServiceName } from '../../../profile/labels.ts';
import type { AttachRequest } from '../../../proto/gen/fleetflame/v1/control_pb.ts';
import type { Hello } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import type { HostStatus } from '../../../proto/gen/fleetflame/v1/status_pb.ts';
import { CONTROL_CAPABILITY, PROTOCOL_VERSION, type ResponseInit } from '../../../proto/ingest-service.ts';
import { VERSION } from '../../../runtime/package.ts';
import { saveHostStatus } from '../../../store/agents.ts';
import { endAttachTurn, saveAttachDeath, takeAttachTurn } from '../../../store/attach-turns.ts';
import type { Sql } from '../../../store/database.ts';
import { ControlFeed } from './control-feed.ts';
import { type Intake, MAX_WINDOWS_IN_FLIGHT, PendingWindows } from './pending-windows.ts';
import type { IngestRequest } from './read-request.ts';

export type StreamCall = ServerDuplexStream<IngestRequest, ResponseInit>;

/** How long a daemon has to finish its windows after a Drain. */
export const DRAIN_GRACE_MS = 10_000;
const STATUS_SPACING_MS = 200;
const MAX_HELLO_TEXT_LENGTH = 256;
const MAX_ATTACH_REQUESTS = 64;

/** The conversation with one daemon. */
export class DaemonStream {
  private readonly windows: PendingWindows;
  private hello?: Hello;
  private unsavedStatus?: HostStatus;
  private isSavingStatus = false;
  private attachRequests = 0;
  private attachQueue = Promise.resolve();
  private hasDaemonEnded = false;
  private isClosed = false;
  private timer: NodeJS.Timeout;
  private leaveFeed?: () => void;

  constructor(
    private readonly call: StreamCall,
    private readonly intake: Intake,
    private readonly sql: Sql,
    maxAgeMs: number,
    private readonly grant: Grant,
  ) {
    this.windows = new PendingWindows(
      intake,
      grant.services,
      (response) => this.send(response),
      () => this.endIfDone(),
    );
    // Streams end at scattered times, so that daemons spread over replicas that came later.
    this.timer = setTimeout(() => this.drain(), maxAgeMs * (0.5 + Math.random() / 2));
    call.on('data', (request: IngestRequest) => this.receive(request));
    call.on('drain', () => call.resume());
    call.on('end', () => {
      this.hasDaemonEnded = true;
      this.windows.abandon();
      this.endIfDone();
    });
    for (const event of ['close', 'cancelled', 'error']) call.on(event, () => this.close());
  }

  drain(): void {
    if (this.isClosed) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(
      () => this.fail(status.UNAVAILABLE, 'This stream was drained. Connect again.'),
      DRAIN_GRACE_MS,
    );
    this.send({ message: { case: 'drain', value: {} } });
  }

  private receive({ message }: IngestRequest): void {
    if (this.isClosed || message.case === undefined) return;
    if (message.case === 'hello') this.greet(message.value);
    else if (!this.hello) this.fail(status.FAILED_PRECONDITION, 'The first message must be Hello.');
    else if (message.case === 'stacks') this.windows.onStacks(message.value);
    else if (message.case === 'status') void this.saveStatus(this.hello, message.value);
    else if (message.case === 'attachRequest') this.queueAttachRequest(this.hello, message.value);
    else if (!this.windows.has(message.value.ticket)) this.windows.onWindow(message.value);
    else this.fail(status.INVALID_ARGUMENT, `Ticket ${message.value.ticket} is already in flight.`);
  }

  private greet(hello: Hello): void {
    const texts = [hello.daemonId, hello.daemonVersion, hello.hostName];
    if (hello.protocolVersion < 1 || texts.some((text) => text.length > MAX_HELLO_TEXT_LENGTH || text.includes('\0'))) {
      this.fail(
        status.INVALID_ARGUMENT,
        `Hello needs a protocol_version, and texts of up to ${MAX_HELLO_TEXT_LENGTH} characters.`,
      );
      return;
    }
    this.hello = hello;
    const protocolVersion = Math.min(hello.protocolVersion, PROTOCOL_VERSION);
    const welcome = { protocolVersion, serverVersion: VERSION, maxWindowsInFlight: MAX_WINDOWS_IN_FLIGHT };
    const value = { ...welcome, capabilities: [CONTROL_CAPABILITY], dashboardUrl: this.intake.dashboardUrl() };
    this.send({ message: { case: 'welcome', value } });
    this.leaveFeed ??= ControlFeed.of(this.sql, this.intake.log).join(this.grant.services, (value) => {
      // A daemon that reads nothing would have every revision pile up here.
      if (this.call.writableNeedDrain) return false;
      this.send({ message: { case: 'control', value } });
      return true;
    });
  }

  /** Each report replaces the one before, so only the newest waits to be saved. */
  private async saveStatus(hello: Hello, report: HostStatus): Promise<void> {
    this.unsavedStatus = report;
    if (this.isSavingStatus) return;
    this.isSavingStatus = true;
    while (this.unsavedStatus) {
      const newest = this.unsavedStatus;
      this.unsavedStatus = undefined;
      await saveHostStatus(this.sql, hello, newest, Date.now(), this.grant).catch((error) =>
        this.intake.log.warn({ host: hello.hostName, cause: messageOf(error) }, "a host's status was not saved"),
      );
      if (!this.hasDaemonEnded) await sleep(STATUS_SPACING_MS);
    }
    this.isSavingStatus = false;
    this.endIfDone();
  }

  /** In order, so that a turn's end cannot undo the next one's start. */
  private queueAttachRequest(hello: Hello, request: AttachRequest): void {
    if (++this.attachRequests > MAX_ATTACH_REQUESTS) {
      this.fail(status.RESOURCE_EXHAUSTED, `At most ${MAX_ATTACH_REQUESTS} attach requests may await their answers.`);
      return;
    }
    this.attachQueue = this.attachQueue.then(async () => {
      const refusal = await this.carryOut(hello, request).catch((error) => {
        if (error instanceof UserError) return error.message;
        this.intake.log.warn({ host: hello.hostName, cause: messageOf(error) }, 'an attach request failed');
        return 'Waiting for the server, which cannot reach its database';
      });
      this.attachRequests--;
      this.send({ message: { case: 'attachAnswer', value: { ticket: request.ticket, refusal } } });
    });
  }

  private async carryOut(hello: Hello, { service, endsTurn, death }: AttachRequest): Promise<string> {
    checkServiceName(service);
    checkWithin(this.grant.services, service);
    if (!endsTurn) return takeAttachTurn(this.sql, service, hello);
    if (!death) await endAttachTurn(this.sql, service, hello);
    else if (!(await saveAttachDeath(this.sql, service, hello, death))) return 'Too many services are refused already';
    return '';
  }

  private send(response: ResponseInit): void {
    // A daemon that reads no replies gets to send no more requests.
    if (!this.isClosed && !this.call.write(response)) this.call.pause();
  }

  private endIfDone(): void {
    if (this.isClosed || !this.hasDaemonEnded || this.windows.count > 0 || this.isSavingStatus) return;
    this.close();
    this.call.end();
  }

  private fail(code: status, details: string): void {
    this.call.emit('error', { code, details });
  }

  private close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
    this.leaveFeed?.();
    this.windows.abandon();
  }
}
