import { Piscina, workerData } from 'piscina';
import { type Refusal, UserError } from '../profile/errors.ts';
import { codeOf } from '../store/database.ts';
import type { Stoppable } from './shutdown.ts';

/** A task calls `isCancelled` between its steps. Ending its thread instead would lose that thread's caches. */
type Task = (input: never, isCancelled: () => boolean) => Promise<unknown>;

interface Call {
  name: string;
  input: unknown;
  cancelled: Int32Array;
}

/** Errors lose their class and code between threads, so they travel as values. */
type Outcome =
  { value: unknown } | { message: string; stack?: string; code: string; refusal?: Refusal; nearest?: string[] };

/** Calls that may wait for a thread. */
const MAX_WAITING = 500;

/** In a thread: the settings that its pool was made with. */
export function threadSettings<Settings>(): Settings {
  return workerData;
}

/** In a thread: its module's default export. */
export function serveTasks(tasks: Record<string, Task>): (call: Call) => Promise<Outcome> {
  return async ({ name, input, cancelled }) => {
    try {
      return { value: await tasks[name](input as never, () => Atomics.load(cancelled, 0) === 1) };
    } catch (error) {
      const { message, stack } = error instanceof Error ? error : new Error(String(error));
      const { refusal, nearest }: Partial<UserError> = error instanceof UserError ? error : {};
      return { message, stack, code: codeOf(error), refusal, nearest };
    }
  };
}

/** Runs heavy tasks off the main thread, so that they never stall its other work. Threads start when first needed. */
export class ThreadPool<Tasks extends Record<string, Task>> implements Stoppable {
  private started?: Piscina<Call, Outcome>;

  constructor(
    private readonly module: URL,
    private readonly settings: unknown,
    private readonly size: { threads: number; tasksPerThread: number },
  ) {}

  /** Spares the first calls the wait. A call of no task has a thread load the module. */
  warmUp(): void {
    for (let i = 0; i < this.size.threads; i++) this.run('', undefined as never).catch(() => {});
  }

  async run<Name extends keyof Tasks & string>(
    name: Name,
    input: Parameters<Tasks[Name]>[0],
    signal?: AbortSignal,
    /** Memory in the input that the thread takes over, in place of a copy. */
    transferList?: ArrayBuffer[],
  ): Promise<Awaited<ReturnType<Tasks[Name]>>> {
    if (this.pool.queueSize >= MAX_WAITING)
      throw new UserError('The server is busy. Try again shortly.', 'unavailable');
    const cancelled = new Int32Array(new SharedArrayBuffer(4));
    const cancel = (): void => void Atomics.store(cancelled, 0, 1);
    signal?.addEventListener('abort', cancel);
    const outcome = await this.pool
      .run({ name, input, cancelled }, { filename: this.module.href, transferList })
      .finally(() => signal?.removeEventListener('abort', cancel));
    if ('value' in outcome) return outcome.value as Awaited<ReturnType<Tasks[Name]>>;
    if (outcome.refusal) throw new UserError(outcome.message, outcome.refusal, outcome.nearest);
    throw Object.assign(new Error(outcome.message), { stack: outcome.stack, code: outcome.code });
  }

  async stop(): Promise<void> {
    await this.started?.destroy();
  }

  private get pool(): Piscina<Call, Outcome> {
    if (this.started) return this.started;
    // Each call names the module. Given it here, Piscina would lose the threads that fail to load it, and calls would hang.
    this.started = new Piscina({
      workerData: this.settings,
      minThreads: this.size.threads,
      maxThreads: this.size.threads,
      concurrentTasksPerWorker: this.size.tasksPerThread,
      // Waiting on atomics would freeze the thread's database connections between tasks.
      atomics: 'disabled',
    });
    // A thread that dies while idle is replaced; the tasks of a busy one are rejected.
    this.started.on('error', () => {});
    return this.started;
  }
}
