import type { MessageInitShape } from '@bufbuild/protobuf';
import type { ServiceError } from '@grpc/grpc-js';
import { messageOf, quote, UserError } from '../../../profile/errors.ts';
import { MINUTE_MS } from '../../../profile/time.ts';
import type { AttachRequestSchema, Control } from '../../../proto/gen/fleetflame/v1/control_pb.ts';
import {
  type Ack,
  type NeedStacks,
  Outcome,
  type StreamResponse,
  type Welcome,
} from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import type { HostStatusSchema } from '../../../proto/gen/fleetflame/v1/status_pb.ts';
import { CONTROL_CAPABILITY, PROTOCOL_VERSION, type RequestInit } from '../../../proto/ingest-service.ts';
import { VERSION } from '../../../runtime/package.ts';
import { type Connection, openConnection } from './connection.ts';
import type { StreamCredentials } from './credentials.ts';
import type { Numberings, SentFingerprints } from './numberings.ts';
import type { Delivery, LazyProfile, OutgoingWindow, SentWindow, WindowSource } from './window.ts';
import { askedStacks, windowByIds, windowByNumbers } from './window-messages.ts';

export type StatusInit = MessageInitShape<typeof HostStatusSchema>;

export type AttachRequestInit = Omit<MessageInitShape<typeof AttachRequestSchema>, '$typeName' | 'ticket'>;

export const AWAITING_SERVER = 'Waiting for the server, which knows whether this service may be attached to';

export interface SessionOptions<Window extends OutgoingWindow> {
  /** `HOST:PORT`. */
  server: string;
  credentials?: StreamCredentials;
  daemonId: string;
  hostName: string;
  source: WindowSource<Window>;
  /** A server that owes an answer and says nothing for this long is taken for dead. Default two minutes. */
  answerTimeoutMs?: number;
  onControl?(control: Control): void;
}

export interface SessionEvents {
  welcomed(dashboardUrl: string): void;
  settled(): void;
  putOff(reason: string): void;
}

interface WindowInFlight<Window extends OutgoingWindow> {
  window: SentWindow<Window>;
  sent: SentFingerprints[];
  numberingId?: bigint;
  /** If it went by ids, the server may ask for stacks. `order` has the index in the profile of each position. */
  askable?: { profile: LazyProfile; order: number[] };
}

/** These bound memory, whatever the server allows. */
const MAX_WINDOWS_IN_FLIGHT = 64;
const MAX_HELD_BYTES = 16 << 20;
const WELCOME_TIMEOUT_MS = 20_000;
const ATTACH_ANSWER_TIMEOUT_MS = 10_000;
const MIN_RETRY_MS = 100;
const MAX_RETRY_MS = 5 * MINUTE_MS;
const OUTCOMES = new Map<Outcome, Delivery['outcome']>([
  [Outcome.STORED, 'stored'],
  [Outcome.DUPLICATE, 'duplicate'],
  [Outcome.REJECTED, 'rejected'],
]);

/** One stream, from Hello to its end. */
export class Session<Window extends OutgoingWindow> {
  /** Resolves with why the stream broke, or with nothing after an orderly end. No window is in flight by then. */
  readonly ended: Promise<string | undefined>;
  private phase: 'greeting' | 'open' | 'draining' | 'closing' | 'ended' = 'greeting';
  private readonly connection: Connection;
  private readonly inFlight = new Map<number, WindowInFlight<Window>>();
  /** By ticket, what takes the answer to an attach request. */
  private readonly attachRequests = new Map<number, (refusal: string) => void>();
  private readonly answerTimeoutMs: number;
  private maxInFlight = 0;
  private heldBytes = 0;
  private nextTicket = 1;
  private resolveEnded: (failure?: string) => void = () => {};
  private answerTimer?: NodeJS.Timeout;
  private retryTimer?: NodeJS.Timeout;
  private pausedUntilMs = 0;
  private readonly pausedRuns = new Set<string>();

  constructor(
    private readonly options: SessionOptions<Window>,
    private readonly numberings: Numberings,
    private readonly events: SessionEvents,
  ) {
    const { server, daemonId, hostName, answerTimeoutMs = 2 * MINUTE_MS } = options;
    this.answerTimeoutMs = answerTimeoutMs;
    this.ended = new Promise((resolve) => {
      this.resolveEnded = resolve;
    });
    this.connection = openConnection(server, options.credentials);
    this.connection.call
      .on('data', (response: StreamResponse) => this.guarded(() => this.receive(response)))
      .on('error', (error: ServiceError) => this.abort(this.connection.explain(error)))
      .on('end', () => this.abort(this.phase === 'closing' ? undefined : 'the server ended the stream'));
    const hello = { protocolVersion: PROTOCOL_VERSION, daemonVersion: VERSION, daemonId, hostName };
    this.send({ case: 'hello', value: { ...hello, capabilities: [CONTROL_CAPABILITY] } });
    this.awaitAnswer(Math.min(WELCOME_TIMEOUT_MS, answerTimeoutMs));
  }

  get isOpen(): boolean {
    return this.phase === 'open';
  }

  /** Sends as many windows as the server allows. */
  pump(): void {
    this.guarded(() => {
      while (this.isOpen && !this.retryTimer && this.inFlight.size < this.maxInFlight) {
        const window = this.heldBytes < MAX_HELD_BYTES && this.options.source.take(this.pausedRuns);
        if (!window) return;
        this.sendWindow(window);
      }
    });
  }

  /** A report is skipped while the connection is backed up: the next one replaces it anyway. */
  report(status: StatusInit): void {
    if (this.isOpen && (status.stopping || !this.connection.call.writableNeedDrain)) {
      this.send({ case: 'status', value: status });
    }
  }

  /** Resolves with why the request was not carried out, or with empty text. */
  requestAttach(request: AttachRequestInit): Promise<string> {
    return new Promise((resolve) => {
      const ticket = this.nextTicket++;
      const unanswered = `${AWAITING_SERVER}. It did not answer: check that it is as new as this daemon`;
      const timer = setTimeout(() => answer(unanswered), ATTACH_ANSWER_TIMEOUT_MS);
      const answer = (refusal: string): void => {
        clearTimeout(timer);
        this.attachRequests.delete(ticket);
        resolve(refusal);
      };
      this.attachRequests.set(ticket, answer);
      this.send({ case: 'attachRequest', value: { ...request, ticket } });
    });
  }

  /** Sends no new window, and ends the stream once those in flight are answered. */
  drain(): void {
    if (this.phase === 'greeting') this.abort();
    if (this.phase === 'open') this.phase = 'draining';
    if (this.phase !== 'draining' || this.inFlight.size > 0) return;
    this.phase = 'closing';
    this.connection.call.end();
    this.awaitAnswer(Math.min(WELCOME_TIMEOUT_MS, this.answerTimeoutMs));
  }

  abort(failure?: string): void {
    if (this.phase === 'ended') return;
    this.phase = 'ended';
    clearTimeout(this.answerTimer);
    clearTimeout(this.retryTimer);
    this.connection.close();
    for (const { window } of this.inFlight.values()) this.options.source.putBack(window);
    this.inFlight.clear();
    for (const answer of this.attachRequests.values()) answer(AWAITING_SERVER);
    this.resolveEnded(failure);
  }

  private guarded(action: () => void): void {
    try {
      if (this.phase !== 'ended') action();
    } catch (error) {
      this.abort(messageOf(error));
    }
  }

  private send(message: RequestInit['message']): void {
    this.connection.call.write({ message } as RequestInit);
  }

  private awaitAnswer(timeoutMs = this.answerTimeoutMs): void {
    clearTimeout(this.answerTimer);
    this.answerTimer = setTimeout(() => this.abort(`no answer in ${timeoutMs / 1000} s`), timeoutMs);
  }

  private receive({ message }: StreamResponse): void {
    if (message.case === 'control') this.options.onControl?.(message.value);
    if (message.case === 'attachAnswer') this.attachRequests.get(message.value.ticket)?.(message.value.refusal);
    if (message.case === 'welcome' && this.phase === 'greeting') this.open(message.value);
    else if (message.case === 'needStacks') this.sendStacks(message.value);
    else if (message.case === 'ack') this.acknowledge(message.value);
    else if (message.case !== 'drain') return;

    if (this.inFlight.size > 0) this.awaitAnswer();
    else if (this.phase !== 'closing') clearTimeout(this.answerTimer);
    if (message.case === 'drain' || this.phase === 'draining') this.drain();
    else this.pump();
  }

  private open({ protocolVersion, serverVersion, maxWindowsInFlight, dashboardUrl }: Welcome): void {
    if (protocolVersion < PROTOCOL_VERSION) {
      throw new UserError(
        `It runs Fleetflame ${quote(serverVersion)}, whose protocol is older than this daemon's. Upgrade the server`,
      );
    }
    this.phase = 'open';
    this.maxInFlight = Math.max(1, Math.min(maxWindowsInFlight, MAX_WINDOWS_IN_FLIGHT));
    this.events.welcomed(dashboardUrl);
  }

  private sendWindow(whole: Window): void {
    const { profile, ...window } = whole;
    const ticket = this.nextTicket++;
    const pending: WindowInFlight<Window> = { window: window as SentWindow<Window>, sent: [] };
    if (this.inFlight.size === 0) this.awaitAnswer();
    this.inFlight.set(ticket, pending);
    const numbering = profile.counts.length > 0 ? this.numberings.find(whole.service, whole.startMs) : undefined;
    const numbered = numbering && windowByNumbers(ticket, whole, numbering);
    if (numbered) {
      pending.numberingId = numbering.id;
      pending.sent.push(numbered.sent);
      this.connection.call.write(numbered.request);
      return;
    }
    try {
      const { request, order } = windowByIds(ticket, whole);
      pending.askable = { profile, order };
      this.heldBytes += profile.heldBytes;
      this.connection.call.write(request);
    } catch (error) {
      this.giveUp(ticket, pending, error);
    }
  }

  private sendStacks({ ticket, positions }: NeedStacks): void {
    const pending = this.inFlight.get(ticket);
    if (!pending?.askable) return;
    try {
      for (const { request, sent } of askedStacks(ticket, positions, pending.askable)) {
        pending.sent.push(sent);
        this.connection.call.write(request);
      }
    } catch (error) {
      this.giveUp(ticket, pending, error);
    }
  }

  /** Sending a window that is too large would break the stream each time, and hold up every window behind it. */
  private giveUp(ticket: number, { window }: WindowInFlight<Window>, error: unknown): void {
    if (!(error instanceof UserError)) throw error;
    this.release(ticket);
    this.options.source.settle(window, { outcome: 'rejected', reason: error.message });
  }

  private release(ticket: number): void {
    this.heldBytes -= this.inFlight.get(ticket)?.askable?.profile.heldBytes ?? 0;
    this.inFlight.delete(ticket);
  }

  private acknowledge(ack: Ack): void {
    const { ticket, outcome, reason, retryAfterMs, needsOtherToken, isExpired, numbers, isNumberingUnknown } = ack;
    const pending = this.inFlight.get(ticket);
    if (!pending) return;
    const { window, sent, numberingId } = pending;
    this.release(ticket);
    if (numbers) this.numberings.learn(window.service, numbers, sent);
    let finalOutcome = OUTCOMES.get(outcome);
    if (needsOtherToken) finalOutcome = 'needs-other-token';
    else if (isExpired) finalOutcome = 'expired';
    if (finalOutcome) {
      this.events.settled();
      this.options.source.settle(window, { outcome: finalOutcome, reason });
      return;
    }
    // An outcome from a newer server counts as RETRY too: keeping a window is never wrong.
    this.options.source.putBack(window);
    if (isNumberingUnknown && numberingId) {
      this.numberings.forget(window.service, numberingId);
      return;
    }
    this.events.putOff(reason);
    const delayMs = Math.min(Math.max(retryAfterMs, MIN_RETRY_MS), MAX_RETRY_MS) * (1 + Math.random() / 2);
    if (ack.isForOneRun) this.pauseRun(window.runId, delayMs);
    else this.pause(delayMs);
  }

  /** Its backlog is the oldest, and would otherwise take every place in the stream. */
  private pauseRun(runId: string, delayMs: number): void {
    if (this.pausedRuns.has(runId)) return;
    this.pausedRuns.add(runId);
    setTimeout(() => {
      this.pausedRuns.delete(runId);
      this.pump();
    }, delayMs).unref();
  }

  private pause(delayMs: number): void {
    const untilMs = performance.now() + delayMs;
    if (this.retryTimer && untilMs <= this.pausedUntilMs) return;
    this.pausedUntilMs = untilMs;
    clearTimeout(this.retryTimer);
    this.retryTimer = setTimeout(() => {
      this.retryTimer = undefined;
      this.pump();
    }, delayMs);
  }
}
