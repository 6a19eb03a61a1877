import type { MessageInitShape } from '@bufbuild/protobuf';
import { isWithin, outsideLimit, type ServiceLimit } from '../../profile/access.ts';
import { messageOf, UserError } from '../../profile/errors.ts';
import { type AckSchema, Outcome, type Window } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import type { ResponseInit } from '../../proto/ingest-service.ts';
import type { Log } from '../../runtime/log.ts';
import type { NumberedFunctions } from '../../store/write/known-functions.ts';
import type { NewWindow, WriteResult } from '../../store/write/new-window.ts';
import type { WindowWriter } from '../../store/write/window-writer.ts';
import { checkedWindow, supplyStacks } from './messages.ts';
import type { IngestMetrics } from './metrics.ts';
import type { ReceivedStacks } from './read-stacks.ts';
import type { StackTurns, Turn } from './stack-turns.ts';
import { isFinal, type WriteQueue } from './write-queue.ts';

export const MAX_WINDOWS_IN_FLIGHT = 64;
const STACKS_TIMEOUT_MS = 60_000;
/** Windows that may wait here for their turn to send stacks. Further ones wait on their hosts. */
const MAX_WAITING_WINDOWS = 2000;
const LOG_SPACING_MS = 10_000;
const LEARNING = 'Ingest is busy learning new stacks.';

/** What all streams of one process share. */
export interface Intake {
  writer: Pick<WindowWriter, 'likelyNew' | 'findFunctions'>;
  queue: WriteQueue;
  metrics: IngestMetrics;
  log: Log;
  heldBytes: number;
  heldBytesByService: Map<string, number>;
  maxHeldBytes: number;
  turns: StackTurns;
  lastFailureLogMs: number;
}

interface Flight {
  ticket: number;
  service: string;
  window: NewWindow;
  arrivedMs: number;
  heldBytes: number;
  turn?: Turn;
  /** Set while the daemon owes these positions' stacks. */
  owed?: Set<number>;
  /** Set while digests suffice: the positions that must come again with names. */
  unnamed?: number[];
  /** Set while it waits for its turn or its stacks. */
  timeout?: NodeJS.Timeout;
}

type Verdict = Omit<MessageInitShape<typeof AckSchema>, 'ticket' | '$typeName'> & { outcome: Outcome };

/** The pause varies, so that daemons which were put off together do not return together. */
function retry(reason: string, patience = 1): Verdict {
  return { outcome: Outcome.RETRY, reason, retryAfterMs: Math.floor((1000 + Math.random() * 2000) * patience) };
}

/** Takes each window of one stream from its arrival to its acknowledgement. */
export class Flights {
  private readonly byTicket = new Map<number, Flight>();
  private isAbandoned = false;

  constructor(
    private readonly intake: Intake,
    private readonly limit: ServiceLimit,
    private readonly send: (response: ResponseInit) => void,
    private readonly onIdle: () => void,
  ) {}

  get count(): number {
    return this.byTicket.size;
  }

  has(ticket: number): boolean {
    return this.byTicket.has(ticket);
  }

  onWindow(message: Window): void {
    const { ticket, service } = message;
    if (!isWithin(this.limit, service)) {
      this.acknowledge(ticket, { ...this.verdictOn(outsideLimit(service), service), needsOtherToken: true });
      return;
    }
    const isCold = this.intake.turns.hasLine(service);
    if (isCold && this.intake.turns.waitingCount >= MAX_WAITING_WINDOWS) {
      // A long pause, or the attempts of a large fleet alone would fill a core.
      this.acknowledge(ticket, retry(LEARNING, 5));
      return;
    }
    if (!this.hasRoomFor(service)) {
      this.acknowledge(ticket, retry('Ingest is busy.'));
      return;
    }
    try {
      const arrivedMs = Date.now();
      const window = checkedWindow(message, arrivedMs);
      window.hasOwnReceipt = this.limit !== null;
      const flight = { ticket, service, window, arrivedMs, heldBytes: 0 };
      this.byTicket.set(ticket, flight);
      this.hold(flight, 2000 + message.counts.length * 40);
      this.intake.metrics.stackIds.add(message.counts.length);
      const likelyNew = isCold ? [] : this.intake.writer.likelyNew(service, flight.window);
      if (isCold) this.awaitTurn(flight);
      else if (likelyNew.length > 0) this.askForStacks(flight, likelyNew);
      else void this.write(flight);
    } catch (error) {
      this.acknowledge(ticket, this.verdictOn(error, service));
    }
  }

  onStacks(message: ReceivedStacks): void {
    const flight = this.byTicket.get(message.ticket);
    // Further parts may follow one that ended the flight.
    if (!flight?.owed) return;
    try {
      this.hold(flight, message.memoryBytes);
      if (flight.heldBytes > this.intake.maxHeldBytes / 2) {
        throw new UserError("The window's stacks take more than half of the server's --ingest-memory.");
      }
      if (this.intake.heldBytes > this.intake.maxHeldBytes) {
        this.finish(flight, retry('Ingest is busy.'));
        return;
      }
      const find = (digests: Int32Array): NumberedFunctions =>
        this.intake.writer.findFunctions(flight.service, digests);
      const { positions, unnamed, keptBytes } = supplyStacks(flight.window, message, flight.unnamed && find);
      // Stacks that must come again would otherwise count twice against the window's limit.
      this.hold(flight, keptBytes - message.memoryBytes);
      this.intake.metrics.stacksReceived.add(positions.length - unnamed.length);
      for (const position of unnamed) if (flight.owed.delete(position)) flight.unnamed?.push(position);
      for (const position of positions) flight.owed.delete(position);
      if (flight.owed.size > 0) return;
      if (flight.unnamed?.length) this.demand(flight, flight.unnamed, false);
      else void this.write(flight);
    } catch (error) {
      this.finish(flight, this.verdictOn(error, flight.service));
    }
  }

  /** The stream is about to end, so windows that wait for a turn would wait in vain. */
  releaseWaiting(): void {
    for (const flight of this.byTicket.values()) {
      if (flight.timeout && !flight.owed) this.finish(flight, retry(LEARNING));
    }
  }

  /** No more stacks will come. Windows that need none still commit. */
  abandon(): void {
    this.isAbandoned = true;
    for (const flight of this.byTicket.values()) {
      if (flight.timeout) this.finish(flight, retry('The stream ended before its stacks came.'));
    }
  }

  /** Half of the memory is for the stacks of windows already taken. One stalled service gets half of the rest. */
  private hasRoomFor(service: string): boolean {
    const { heldBytes, heldBytesByService, maxHeldBytes } = this.intake;
    const isWithinShare = (heldBytesByService.get(service) ?? 0) <= maxHeldBytes / 4;
    return this.count < MAX_WINDOWS_IN_FLIGHT && heldBytes <= maxHeldBytes / 2 && isWithinShare;
  }

  private async write(flight: Flight): Promise<void> {
    clearTimeout(flight.timeout);
    flight.timeout = flight.owed = undefined;
    try {
      const result = await this.intake.queue.write(flight.service, flight.window);
      if (result.outcome === 'needs-stacks') return this.askForStacks(flight, result.positions);
      flight.turn?.resize(Math.max(1, flight.window.supplied.size));
      if (result.outcome === 'stored') this.finish(flight, this.stored(flight, result));
      else if (result.outcome === 'expired') this.finish(flight, this.expired(flight, result));
      else this.finish(flight, { outcome: Outcome.DUPLICATE });
    } catch (error) {
      this.finish(flight, this.verdictOn(error, flight.service));
    }
  }

  private askForStacks(flight: Flight, positions: number[]): void {
    if (!flight.turn?.resize(positions.length)) flight.turn = this.intake.turns.take(flight.service, positions.length);
    if (!flight.turn) {
      this.awaitTurn(flight);
      return;
    }
    this.demand(flight, positions, true);
    this.giveUpLater(flight, 'The stacks did not come in time.');
  }

  private demand(flight: Flight, positions: number[], digestsSuffice: boolean): void {
    flight.owed = new Set(positions);
    flight.unnamed = digestsSuffice ? [] : undefined;
    this.send({ message: { case: 'needStacks', value: { ticket: flight.ticket, positions, digestsSuffice } } });
  }

  /** Its stacks are looked up when its turn comes: other windows may have brought them by then. */
  private awaitTurn(flight: Flight): void {
    flight.turn = this.intake.turns.wait(flight.service, () => void this.write(flight));
    this.giveUpLater(flight, LEARNING);
  }

  private giveUpLater(flight: Flight, reason: string): void {
    flight.timeout = setTimeout(() => this.finish(flight, retry(reason)), STACKS_TIMEOUT_MS);
    if (this.isAbandoned) this.abandon();
  }

  private stored({ window, arrivedMs }: Flight, result: WriteResult & { outcome: 'stored' }): Verdict {
    const { metrics } = this.intake;
    metrics.ackTime.record((Date.now() - arrivedMs) / 1000);
    metrics.lag.record(Math.max(0, Date.now() - result.startMs - window.durationMs) / 1000);
    metrics.droppedSamples.add(window.droppedSamples);
    metrics.movedWindows.add(Number(result.isMoved));
    metrics.overQuotaWindows.add(Number(result.isOverQuota));
    const moved = "Stored at its arrival time: it starts in the future, or decades ago. Check the host's clock.";
    return { outcome: Outcome.STORED, reason: result.isMoved ? moved : '' };
  }

  private expired({ service }: Flight, { startMs, keptFromMs }: WriteResult & { outcome: 'expired' }): Verdict {
    this.intake.metrics.expiredWindows.add(1);
    const [start, keptFrom] = [startMs, keptFromMs].map((timeMs) => new Date(timeMs).toISOString());
    const reason = `It starts at ${start}, and windows are kept only from ${keptFrom} on. If it is not that old, check the host's clock.`;
    return { ...this.verdictOn(new UserError(reason), service), isExpired: true };
  }

  private verdictOn(error: unknown, service: string): Verdict {
    const isRejected = isFinal(error);
    if (Date.now() - this.intake.lastFailureLogMs > LOG_SPACING_MS) {
      this.intake.lastFailureLogMs = Date.now();
      const outcome = isRejected
        ? 'a window was rejected'
        : 'windows cannot be stored now; daemons will send them again';
      this.intake.log.warn({ service: service.slice(0, 200), cause: messageOf(error) }, outcome);
    }
    return isRejected
      ? { outcome: Outcome.REJECTED, reason: error.message }
      : retry(error instanceof UserError ? error.message : 'Ingest cannot write to its database.');
  }

  private hold(flight: Flight, bytes: number): void {
    flight.heldBytes += bytes;
    this.intake.heldBytes += bytes;
    const { heldBytesByService } = this.intake;
    const ofService = (heldBytesByService.get(flight.service) ?? 0) + bytes;
    if (ofService > 0) heldBytesByService.set(flight.service, ofService);
    else heldBytesByService.delete(flight.service);
  }

  private finish(flight: Flight, verdict: Verdict): void {
    clearTimeout(flight.timeout);
    this.hold(flight, -flight.heldBytes);
    this.byTicket.delete(flight.ticket);
    flight.turn?.end();
    this.acknowledge(flight.ticket, verdict);
    if (this.count === 0) this.onIdle();
  }

  private acknowledge(ticket: number, verdict: Verdict): void {
    this.intake.metrics.windows.add(1, { outcome: Outcome[verdict.outcome].toLowerCase() });
    this.send({ message: { case: 'ack', value: { ticket, ...verdict } } });
  }
}
