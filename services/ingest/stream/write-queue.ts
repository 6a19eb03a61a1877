import { setTimeout as sleep } from 'node:timers/promises';
import { type Batch, itemsOf } from '../../../profile/batch.ts';
import { UserError } from '../../../profile/errors.ts';
import { chunksOf } from '../../../profile/lists.ts';
import { traced } from '../../../runtime/telemetry.ts';
import type { WindowWriter, WriteResult } from '../../../store/write/window-writer.ts';

/** A JVM's windows of all types come within this of each other. */
const GATHER_MS = 20;
/** Between commits, for each JVM that the last one had. So a service of a few JVMs hardly waits. */
const SPACING_MS_A_JVM = 400;
const MAX_SPACING_MS = 2000;
/** A window that ended this long ago waits for no other: it must be visible 15 s after its start. */
const OVERDUE_MS = 3500;
/** These bound how long one commit holds the main thread. */
const MAX_COMMIT_WINDOWS = 500;
const MAX_COMMIT_ITEMS = 300_000;

interface Waiting {
  batch: Batch;
  resolve(result: WriteResult): void;
  reject(error: unknown): void;
}

interface Queue {
  waiting: Waiting[];
  /** Ends the pause before the next commit. */
  hurry(): void;
}

/** Whether a window that met this error can never be stored. */
export function isFinal(error: unknown): error is UserError {
  return error instanceof UserError && error.refusal !== 'unavailable';
}

function isOverdue({ windows: [{ startMs, durationMs }] }: Batch): boolean {
  return Date.now() - startMs - durationMs > OVERDUE_MS;
}

function takeCommit(waiting: Waiting[]): Waiting[] {
  let count = 0;
  for (let items = 0; count < Math.min(waiting.length, MAX_COMMIT_WINDOWS) && items < MAX_COMMIT_ITEMS; count++)
    items += itemsOf(waiting[count].batch);
  return waiting.splice(0, count);
}

/** Groups the windows of all streams into commits, one service at a time, so that a slow service holds up no other. */
export class WriteQueue {
  private readonly queues = new Map<string, Queue>();

  constructor(private readonly writer: Pick<WindowWriter, 'write'>) {}

  write(service: string, batch: Batch): Promise<WriteResult> {
    return new Promise((resolve, reject) => {
      const queue = this.queues.get(service);
      if (!queue) void this.drain(service, { waiting: [{ batch, resolve, reject }], hurry: () => {} });
      else if (queue.waiting.push({ batch, resolve, reject }) >= MAX_COMMIT_WINDOWS || isOverdue(batch)) queue.hurry();
    });
  }

  private async drain(service: string, queue: Queue): Promise<void> {
    const { waiting } = queue;
    this.queues.set(service, queue);
    while (waiting.length > 0) {
      await sleep(GATHER_MS);
      const taken = takeCommit(waiting);
      const jvms = new Set(taken.map(({ batch }) => batch.windows[0].labels.instance)).size;
      // Stacks come by id only until their sender has numbers, which this commit will give it.
      const isCold = taken.some(({ batch }) => batch.numbering === undefined && batch.stacks.size > 0);
      const pauseMs = waiting.length > 0 || isCold ? 0 : Math.min(MAX_SPACING_MS, jvms * SPACING_MS_A_JVM);
      const pause = new Promise<void>((resolve) => {
        queue.hurry = resolve;
        setTimeout(resolve, pauseMs).unref();
      });
      await this.commit(service, taken);
      await pause;
    }
    this.queues.delete(service);
  }

  private async commit(service: string, taken: Waiting[]): Promise<void> {
    try {
      const batches = taken.map(({ batch }) => batch);
      const results = await traced('ingest.write', { service, windows: taken.length }, () =>
        this.writer.write(service, batches),
      );
      for (const [index, { resolve }] of taken.entries()) resolve(results[index]);
    } catch (error) {
      // One window that can never be stored must not take the others with it.
      if (!isFinal(error) || taken.length === 1) for (const { reject } of taken) reject(error);
      else for (const half of chunksOf(taken, Math.ceil(taken.length / 2))) await this.commit(service, half);
    }
  }
}
