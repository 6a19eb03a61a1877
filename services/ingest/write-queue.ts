import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../profile/errors.ts';
import { sum } from '../../profile/model.ts';
import { traced } from '../../runtime/telemetry.ts';
import type { NewWindow, WriteResult } from '../../store/write/new-window.ts';
import type { WindowWriter } from '../../store/write/window-writer.ts';

/** A commit costs as much as some thirty windows, so each service's windows gather for this long between commits. */
const COMMIT_SPACING_MS = 500;
/** How long a round waits for the stacks that it asked for, so that their windows need not wait for the next. */
const STACKS_PATIENCE_MS = 200;
const STACKS_POLL_MS = 10;
/** This many stacks make a commit worth its cost at once. */
const MANY_STACKS = 200;
const MAX_BATCH_WINDOWS = 500;
/** Bounds how long one batch holds the main thread and its service's lock. */
const MAX_BATCH_SUPPLIED_STACKS = 10_000;
/** An id that is looked up takes several times the memory of one that waits. */
const MAX_BATCH_STACK_IDS = 300_000;

interface Waiting {
  window: NewWindow;
  /** It is back, with the stacks that an earlier round asked for. */
  isAnswered: boolean;
  neededStacks?: number;
  resolve(result: WriteResult): void;
  reject(error: unknown): void;
}

/** Whether a window that met this error can never be stored. */
export function isFinal(error: unknown): error is UserError {
  return error instanceof UserError && error.refusal !== 'unavailable';
}

function isAnswered(waiting: Waiting): boolean {
  return waiting.isAnswered;
}

function takeBatch(waiting: Waiting[]): Waiting[] {
  let [count, supplied, ids] = [0, 0, 0];
  for (const { window } of waiting) {
    count++;
    supplied += window.supplied.size;
    ids += window.stackIds.length;
    if (count === MAX_BATCH_WINDOWS || supplied >= MAX_BATCH_SUPPLIED_STACKS || ids >= MAX_BATCH_STACK_IDS) break;
  }
  return waiting.splice(0, count);
}

/** Groups the windows of all streams into commits, one service at a time, so that a slow service holds up no other. */
export class WriteQueue {
  private readonly waitingByService = new Map<string, Waiting[]>();
  private readonly asked = new WeakSet<NewWindow>();

  constructor(private readonly writer: WindowWriter) {}

  write(service: string, window: NewWindow): Promise<WriteResult> {
    return new Promise((resolve, reject) => {
      const waiting = this.waitingByService.get(service);
      const one = { window, isAnswered: this.asked.has(window) && window.supplied.size > 0, resolve, reject };
      if (waiting) waiting.push(one);
      else void this.drain(service, [one]);
    });
  }

  private async drain(service: string, waiting: Waiting[]): Promise<void> {
    this.waitingByService.set(service, waiting);
    while (waiting.length > 0) {
      const batch = takeBatch(waiting);
      const spacing = waiting.length === 0 ? sleep(COMMIT_SPACING_MS) : undefined;
      await this.writeBatch(service, batch);
      if (sum(batch.map(({ window, neededStacks = 0 }) => window.supplied.size + neededStacks)) >= MANY_STACKS)
        continue;
      if (spacing) await this.writeAnswered(service, waiting, batch.filter(({ neededStacks }) => neededStacks).length);
      if (waiting.length < MAX_BATCH_WINDOWS && !waiting.some(isAnswered)) await spacing;
    }
    this.waitingByService.delete(service);
  }

  private async writeAnswered(service: string, waiting: Waiting[], askedCount: number): Promise<void> {
    const deadlineMs = Date.now() + STACKS_PATIENCE_MS;
    while (waiting.filter(isAnswered).length < askedCount && Date.now() < deadlineMs) await sleep(STACKS_POLL_MS);
    const all = waiting.splice(0);
    const answered = all.filter(isAnswered);
    const batch = takeBatch(answered);
    waiting.push(...answered, ...all.filter((one) => !isAnswered(one)));
    if (batch.length > 0) await this.writeBatch(service, batch);
  }

  private async writeBatch(service: string, batch: Waiting[]): Promise<void> {
    try {
      const results = await traced('ingest.write', { service, windows: batch.length }, () =>
        this.writer.write(
          service,
          batch.map(({ window }) => window),
        ),
      );
      for (const [index, one] of batch.entries()) {
        const result = results[index];
        if (result.outcome === 'needs-stacks') {
          one.neededStacks = result.positions.length;
          this.asked.add(one.window);
        }
        one.resolve(result);
      }
    } catch (error) {
      // One window that can never be stored must not take the others with it.
      if (isFinal(error) && batch.length > 1) for (const one of batch) await this.writeBatch(service, [one]);
      else for (const { reject } of batch) reject(error);
    }
  }
}
