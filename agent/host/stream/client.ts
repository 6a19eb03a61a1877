import type { Log } from '../../../runtime/log.ts';
import type { Stoppable } from '../../../runtime/shutdown.ts';
import { Numberings } from './numberings.ts';
import { type AttachRequestInit, AWAITING_SERVER, Session, type SessionOptions, type StatusInit } from './session.ts';
import type { OutgoingWindow } from './window.ts';

export interface StreamClientOptions<Window extends OutgoingWindow> extends SessionOptions<Window> {
  log: Log;
  /** Gives the report that opens each stream. */
  status?: () => StatusInit;
  /** Default: its own. */
  numberings?: Numberings;
}

const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 15_000;
const STOP_TIMEOUT_MS = 3000;

/** Delivers a source's windows to ingest, connecting again whenever the stream ends. */
export class StreamClient<Window extends OutgoingWindow = OutgoingWindow> implements Stoppable {
  /** Why windows are not getting through at present, or empty. */
  trouble = '';
  /** As the server last gave it, or empty. */
  dashboardUrl = '';
  private readonly numberings: Numberings;
  private session?: Session<Window>;
  private reconnectTimer?: NodeJS.Timeout;
  private backoffMs = FIRST_BACKOFF_MS;
  private maxBackoffMs = MAX_BACKOFF_MS;
  private isStopping = false;

  constructor(private readonly options: StreamClientOptions<Window>) {
    this.numberings = options.numberings ?? new Numberings();
    this.connect();
  }

  get isConnected(): boolean {
    return this.session?.isOpen ?? false;
  }

  /** Tells the client that the source has windows. */
  wake(): void {
    this.session?.pump();
  }

  report(status: StatusInit): void {
    this.session?.report(status);
  }

  /** Resolves with why the request was not carried out, or with empty text. */
  async requestAttach(request: AttachRequestInit): Promise<string> {
    return this.session?.isOpen ? this.session.requestAttach(request) : AWAITING_SERVER;
  }

  /** From now on, waits only briefly between attempts: someone is waiting for the last windows. */
  hurry(): void {
    this.maxBackoffMs = this.backoffMs = FIRST_BACKOFF_MS * 2;
    if (!this.session && !this.isStopping) this.connect();
  }

  /** Gives windows in flight a moment to be answered, and puts back the rest. */
  async stop(): Promise<void> {
    this.isStopping = true;
    clearTimeout(this.reconnectTimer);
    const { session } = this;
    const timer = setTimeout(() => session?.abort(), STOP_TIMEOUT_MS);
    session?.drain();
    await session?.ended;
    clearTimeout(timer);
  }

  private connect(): void {
    const { server, log, status } = this.options;
    clearTimeout(this.reconnectTimer);
    const startMs = performance.now();
    let hasSettled = false;
    const session = new Session(this.options, this.numberings, {
      welcomed: (dashboardUrl) => {
        this.dashboardUrl = dashboardUrl;
        log.info(`Connected to ${server}`);
        this.trouble = '';
        if (status) session.report(status());
      },
      settled: () => {
        hasSettled = true;
        this.trouble = '';
      },
      putOff: (reason) => this.noteTrouble(`${server} asks to wait: ${reason}`),
    });
    this.session = session;
    void session.ended.then((failure) => {
      this.session = undefined;
      if (this.isStopping) return;
      if (failure) this.noteTrouble(`Cannot deliver to ${server}: ${failure}`);
      // A greeting alone proves little: a server may accept streams and then fail each one.
      const wasHealthy = hasSettled || performance.now() - startMs > 4 * MAX_BACKOFF_MS;
      this.backoffMs = wasHealthy ? FIRST_BACKOFF_MS : Math.min(this.backoffMs * 2, this.maxBackoffMs);
      this.reconnectTimer = setTimeout(() => this.connect(), this.backoffMs * (0.25 + Math.random() * 0.75));
    });
  }

  private noteTrouble(trouble: string): void {
    const cause = trouble.replace(/\.$/, '');
    this.options.log[this.trouble ? 'debug' : 'warn'](`${cause}. Windows are kept, and will be sent again.`);
    this.trouble = trouble;
  }
}
