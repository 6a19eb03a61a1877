import { isIP } from 'node:net';
import { checkServerIdentity, createSecureContext, type PeerCertificate } from 'node:tls';
import { type ChannelCredentials, type ChannelOptions, credentials, Metadata } from '@grpc/grpc-js';
import { checkedToken } from '../../../profile/access.ts';
import { type ClientTlsFiles, type Pems, readClientPems } from '../../../runtime/access/tls-files.ts';

export interface AccessFlags extends ClientTlsFiles {
  token?: string;
  tls?: boolean;
}

/** TLS forbids an address as the name that a client asks for, and grpc-js always sends one. */
const NO_NAME = 'fleetflame.invalid';

/** What gets a daemon into ingest. Unsound flags are refused at once. */
export class StreamCredentials {
  private readonly token?: string;
  private pems?: Pems;

  constructor(private readonly flags: AccessFlags = {}) {
    const { token, tls, tlsCa, tlsCert, tlsKey } = flags;
    if (token) this.token = checkedToken(token, '--token');
    if (tls || tlsCa || tlsCert || tlsKey) this.pems = readClientPems(flags);
  }

  /** For a command that is shown to the user, and so without the token itself. */
  asFlags(): string[] {
    const { token, tls, tlsCa, tlsCert, tlsKey } = this.flags;
    const values = { token: token && 'TOKEN', 'tls-ca': tlsCa, 'tls-cert': tlsCert, 'tls-key': tlsKey };
    const given = Object.entries(values).flatMap(([name, value]) => (value ? `--${name} ${value}` : []));
    return tls ? [...given, '--tls'] : given;
  }

  metadata(): Metadata {
    const metadata = new Metadata();
    if (this.token) metadata.set('authorization', `Bearer ${this.token}`);
    return metadata;
  }

  /** Reads the files afresh, so that renewed ones need no restart. */
  channel(server: string): [ChannelCredentials, ChannelOptions] {
    if (!this.pems) return [credentials.createInsecure(), {}];
    try {
      this.pems = readClientPems(this.flags);
    } catch {
      // Halfway through a renewal, the earlier ones still serve.
    }
    const host = server.replace(/^\[|\]?:\d+$/g, '');
    const verify = { checkServerIdentity: (_name: string, peer: PeerCertificate) => checkServerIdentity(host, peer) };
    return [
      credentials.createFromSecureContext(createSecureContext(this.pems), verify),
      isIP(host) ? { 'grpc.ssl_target_name_override': NO_NAME } : {},
    ];
  }
}
