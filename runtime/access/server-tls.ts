import { isDeepStrictEqual } from 'node:util';
import { messageOf, UserError } from '../../profile/errors.ts';
import type { Log } from '../log.ts';
import type { Stoppable } from '../shutdown.ts';
import { type Pems, readAuthority, readIdentity } from './tls-files.ts';

export interface ServerTlsFiles {
  tlsCert?: string;
  tlsKey?: string;
  tlsClientCa?: string;
}

/** Files are read rather than watched: Kubernetes renews a secret by swapping a link above them. */
const POLL_MS = 2000;

/** A server's certificate, which follows its files. */
export class ServerTls implements Stoppable {
  pems: Pems;
  private readonly listeners: ((pems: Pems) => void)[] = [];
  private readonly timer: NodeJS.Timeout;
  private lastFault = '';

  constructor(
    private readonly files: ServerTlsFiles,
    private readonly log: Log,
  ) {
    if (!files.tlsCert && !files.tlsKey) throw new UserError('--tls-client-ca needs --tls-cert and --tls-key too.');
    this.pems = this.read();
    this.timer = setInterval(() => this.renew(), POLL_MS).unref();
  }

  static isWanted({ tlsCert, tlsKey, tlsClientCa }: ServerTlsFiles): boolean {
    return Boolean(tlsCert || tlsKey || tlsClientCa);
  }

  get needsClientCertificate(): boolean {
    return this.pems.ca !== undefined;
  }

  onRenewed(listener: (pems: Pems) => void): void {
    this.listeners.push(listener);
  }

  async stop(): Promise<void> {
    clearInterval(this.timer);
  }

  private read(): Pems {
    const { tlsClientCa } = this.files;
    return { ...readIdentity(this.files), ca: tlsClientCa ? readAuthority('--tls-client-ca', tlsClientCa) : undefined };
  }

  private renew(): void {
    try {
      const pems = this.read();
      this.lastFault = '';
      if (isDeepStrictEqual(pems, this.pems)) return;
      this.pems = pems;
      for (const listener of this.listeners) listener(pems);
      this.log.info('the renewed TLS files are in use');
    } catch (error) {
      const cause = messageOf(error);
      if (cause !== this.lastFault)
        this.log.warn({ cause }, 'the TLS files are not sound; the earlier ones stay in use');
      this.lastFault = cause;
    }
  }
}
