import type { MessageInitShape } from '@bufbuild/protobuf';
import { isWithin, outsideLimit, type ServiceLimit } from '../../../profile/access.ts';
import { messageOf, UserError } from '../../../profile/errors.ts';
import { type AckSchema, Outcome } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import type { ResponseInit } from '../../../proto/ingest-service.ts';
import type { Log } from '../../../runtime/log.ts';
import { absentNode } from '../../../store/database.ts';
import type { WindowWriter, WriteResult } from '../../../store/write/window-writer.ts';
import type { IngestMetrics } from '../metrics.ts';
import type { Ticketed } from './read-request.ts';
import { type ReceivedWindow, readWindow } from './read-window.ts';
import { StacksById } from './stack-ids.ts';
import { isFinal, type WriteQueue } from './write-queue.ts';

export const MAX_WINDOWS_IN_FLIGHT = 64;
const STACKS_TIMEOUT_MS = 30_000;
const LOG_SPACING_MS = 10_000;
/** Set aside for each stack that is asked for. Without it, a cold fleet would send more than can be held, in vain. */
const BYTES_AN_ASKED_STACK = 4000;
/** No numbering has this id. */
const NO_NUMBERING = 0n;

/** What all streams of one process share. */
export interface Intake {
  writer: Pick<WindowWriter, 'expect' | 'cache'>;
  queue: WriteQueue;
  metrics: IngestMetrics;
  log: Log;
  heldBytes: number;
  heldBytesByService: Map<string, number>;
  maxHeldBytes: number;
  lastFailureLogMs: number;
  dashboardUrl(): string;
}

interface Pending extends ReceivedWindow {
  ticket: number;
  arrivedMs: number;
  heldBytes: number;
  byId?: StacksById;
  /** Set while the daemon owes stacks. */
  timeout?: NodeJS.Timeout;
}

type Verdict = Omit<MessageInitShape<typeof AckSchema>, 'ticket' | '$typeName'> & { outcome: Outcome };

/** The pause varies, so that daemons which were put off together do not return together. */
function retry(reason: string): Verdict {
  return { outcome: Outcome.RETRY, reason, retryAfterMs: Math.floor(1000 + Math.random() * 2000) };
}

function memoryOf({ batch: { stacks, windows } }: ReceivedWindow): number {
  let bytes = 2000 + stacks.parents.length * 32 + windows[0].stacks.length * 50;
  for (const info of stacks.functions) bytes += 150 + info.name.length + info.file.length;
  for (const { values } of windows[0].tags) for (const value of values) bytes += 30 + value.length;
  return bytes;
}

/** As `Numbers` in the protocol has them. */
function runsOf(numbers: Int32Array): number[] {
  const runs: number[] = [];
  for (let at = 0, end = 0, next = 0; at < numbers.length; ) {
    const start = at++;
    if (numbers[start] === 0) continue;
    while (numbers[at] === numbers[at - 1] + 1) at++;
    runs.push(start - end, numbers[start] - next, at - start);
    end = at;
    next = numbers[at - 1] + 1;
  }
  return runs;
}

/** Takes each window of one stream from its arrival to its acknowledgement. */
export class PendingWindows {
  private readonly byTicket = new Map<number, Pending>();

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

  onWindow({ ticket, bytes }: Ticketed): void {
    const { heldBytes, heldBytesByService, maxHeldBytes } = this.intake;
    // Half of the memory is for the stacks of windows already taken. One stalled service gets half of the rest.
    if (this.count >= MAX_WINDOWS_IN_FLIGHT || heldBytes > maxHeldBytes / 2) {
      this.acknowledge(ticket, retry('Ingest is busy.'));
      return;
    }
    const arrivedMs = Date.now();
    let received: ReceivedWindow;
    try {
      received = readWindow(bytes, arrivedMs);
    } catch (error) {
      this.acknowledge(ticket, this.verdictOn(error, ''));
      return;
    }
    const { service } = received;
    if (!isWithin(this.limit, service))
      this.acknowledge(ticket, { ...this.verdictOn(outsideLimit(service), service), needsOtherToken: true });
    else if ((heldBytesByService.get(service) ?? 0) > maxHeldBytes / 4)
      this.acknowledge(ticket, retry('Ingest is busy.'));
    else this.take({ ...received, ticket, arrivedMs, heldBytes: 0 });
  }

  onStacks({ ticket, bytes }: Ticketed): void {
    const pending = this.byTicket.get(ticket);
    // Further parts may follow one that ended the wait.
    if (!pending?.timeout || !pending.byId) return;
    const { byId } = pending;
    try {
      const owed = byId.missing.size;
      byId.supply(bytes);
      this.intake.metrics.stacksReceived.add(owed - byId.missing.size);
      const memory = memoryOf(pending);
      if (memory > this.intake.maxHeldBytes / 2)
        throw new UserError("The window's stacks take more than half of the server's --ingest-memory.");
      this.hold(pending, Math.max(memory, pending.heldBytes));
      if (this.intake.heldBytes > this.intake.maxHeldBytes) this.finish(pending, retry('Ingest is busy.'));
      else if (byId.missing.size === 0) void this.write(pending);
    } catch (error) {
      this.finish(pending, this.verdictOn(error, pending.service));
    }
  }

  /** No more stacks will come. Windows that need none still commit. */
  abandon(): void {
    for (const pending of this.byTicket.values()) {
      if (pending.timeout) this.finish(pending, retry('The stream ended before its stacks came.'));
    }
  }

  private take(pending: Pending): void {
    const { writer, metrics, maxHeldBytes } = this.intake;
    const { batch, service, ids } = pending;
    this.byTicket.set(pending.ticket, pending);
    metrics.stackIds.add(batch.windows[0].stacks.length);
    metrics.stacksReceived.add(batch.windows[0].stacks.reduce((count, stack) => count + Number(stack < 0), 0));
    const expected = ids.length > 0 ? writer.expect(service, batch) : undefined;
    // Its stacks are not worth asking for. If retention was raised meanwhile, the daemon is told to send it again.
    if (expected?.hasExpired) batch.numbering = NO_NUMBERING;
    else if (expected) pending.byId = new StacksById(pending, writer.cache, expected.numbering);
    const askedBytes = Math.min((pending.byId?.missing.size ?? 0) * BYTES_AN_ASKED_STACK, maxHeldBytes / 4);
    this.hold(pending, memoryOf(pending) + askedBytes);
    if (!pending.byId?.missing.size) void this.write(pending);
    else {
      const value = { ticket: pending.ticket, positions: [...pending.byId.missing] };
      this.send({ message: { case: 'needStacks', value } });
      pending.timeout = setTimeout(
        () => this.finish(pending, retry('The stacks did not come in time.')),
        STACKS_TIMEOUT_MS,
      );
    }
  }

  private async write(pending: Pending): Promise<void> {
    clearTimeout(pending.timeout);
    pending.timeout = undefined;
    let verdict: Verdict;
    try {
      pending.byId?.finish();
      this.hold(pending, memoryOf(pending));
      verdict = this.verdictAfter(pending, await this.intake.queue.write(pending.service, pending.batch));
    } catch (error) {
      verdict = this.verdictOn(error, pending.service);
    }
    this.finish(pending, verdict);
  }

  private verdictAfter({ service, batch, byId, arrivedMs }: Pending, result: WriteResult): Verdict {
    const { metrics } = this.intake;
    const [window] = batch.windows;
    if (result.outcome === 'duplicate') return { outcome: Outcome.DUPLICATE };
    if (result.outcome === 'unknown-numbering')
      return { outcome: Outcome.RETRY, reason: 'Ingest has numbered its stacks afresh.', isNumberingUnknown: true };
    if (result.outcome === 'expired') {
      metrics.expiredWindows.add(1);
      const [start, keptFrom] = [window.startMs, result.keptFromMs].map((timeMs) => new Date(timeMs).toISOString());
      const reason = `It starts at ${start}, and windows are kept only from ${keptFrom} on. If it is not that old, check the host's clock.`;
      return { ...this.verdictOn(new UserError(reason), service), isExpired: true };
    }
    metrics.droppedSamples.add(batch.loss?.samples ?? 0);
    if (!result.numbers) return { outcome: Outcome.STORED };
    const [{ startMs, isOverQuota }] = result.placed;
    const isMoved = startMs !== window.startMs;
    metrics.ackTime.record((Date.now() - arrivedMs) / 1000);
    metrics.lag.record(Math.max(0, Date.now() - startMs - window.durationMs) / 1000);
    if (isMoved) metrics.movedWindows.add(1);
    if (isOverQuota) metrics.overQuotaWindows.add(1);
    byId?.learn(result.numbers);
    const { numbering, functions, stacks } = result.numbers;
    const numbers = {
      numbering: numbering.id,
      fromUnixMs: BigInt(numbering.range.fromMs),
      toUnixMs: BigInt(numbering.range.toMs),
      functionRuns: runsOf(functions),
      stackRuns: runsOf(stacks),
    };
    const moved = "Stored at its arrival time: it starts in the future, or decades ago. Check the host's clock.";
    return { outcome: Outcome.STORED, reason: isMoved ? moved : '', numbers };
  }

  private verdictOn(error: unknown, service: string): Verdict {
    const isRejected = isFinal(error);
    if (Date.now() - this.intake.lastFailureLogMs > LOG_SPACING_MS) {
      this.intake.lastFailureLogMs = Date.now();
      const outcome = isRejected
        ? 'a window was rejected'
        : 'windows cannot be stored now; daemons will send them again';
      this.intake.log.warn({ service, cause: messageOf(error) }, outcome);
    }
    const node = absentNode(error);
    if (node) return { ...retry(`The database node ${node} does not answer.`), isForOneRun: true };
    return isRejected
      ? { outcome: Outcome.REJECTED, reason: error.message }
      : retry(error instanceof UserError ? error.message : 'Ingest cannot write to its database.');
  }

  private hold(pending: Pending, bytes: number): void {
    const { heldBytesByService } = this.intake;
    const ofService = (heldBytesByService.get(pending.service) ?? 0) + bytes - pending.heldBytes;
    this.intake.heldBytes += bytes - pending.heldBytes;
    pending.heldBytes = bytes;
    if (ofService > 0) heldBytesByService.set(pending.service, ofService);
    else heldBytesByService.delete(pending.service);
  }

  private finish(pending: Pending, verdict: Verdict): void {
    clearTimeout(pending.timeout);
    this.hold(pending, 0);
    this.byTicket.delete(pending.ticket);
    this.acknowledge(pending.ticket, verdict);
    if (this.count === 0) this.onIdle();
  }

  private acknowledge(ticket: number, verdict: Verdict): void {
    this.intake.metrics.windows.add(1, { outcome: Outcome[verdict.outcome].toLowerCase() });
    this.send({ message: { case: 'ack', value: { ticket, ...verdict } } });
  }
}
