import {
  ChannelCredentials,
  Client,
  type ClientDuplexStream,
  type experimental,
  type ServiceError,
  status,
} from '@grpc/grpc-js';
import { isLoopbackHost } from '../../../profile/control/settings.ts';
import type { StreamResponse } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { type RequestInit, STREAM_METHOD } from '../../../proto/ingest-service.ts';
import { isCertificateFailure, isNotTls } from '../../../runtime/access/tls-files.ts';
import { errorCode } from '../folder.ts';
import { StreamCredentials } from './credentials.ts';

export interface Connection {
  /** It takes a request, or one that is encoded already. */
  call: ClientDuplexStream<RequestInit | Buffer, StreamResponse>;
  /** Why the stream broke and what to try, with no full stop. */
  explain(error: ServiceError): string;
  close(): void;
}

/** grpc-js turns a socket's error into text. This sees the socket first, and keeps the error's code. */
class WatchedCredentials extends ChannelCredentials {
  socketErrorCode = '';
  hasClosed = false;

  constructor(private readonly watched: ChannelCredentials) {
    super();
  }

  _isSecure(): boolean {
    return this.watched._isSecure();
  }

  _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  _createSecureConnector(
    ...args: Parameters<ChannelCredentials['_createSecureConnector']>
  ): experimental.SecureConnector {
    const connector = this.watched._createSecureConnector(...args);
    const connect = connector.connect.bind(connector);
    const keepCode = (error: unknown): void => {
      this.socketErrorCode ||= errorCode(error);
    };
    connector.connect = (socket) => {
      socket.once('close', () => {
        this.hasClosed = true;
      });
      const connecting = connect(socket);
      connecting.then((result) => result.socket.on('error', keepCode), keepCode);
      return connecting;
    };
    return connector;
  }
}

function adviceOn({ socketErrorCode: code, hasClosed }: WatchedCredentials, cause: string): string {
  if (isNotTls(code)) return 'It does not use TLS, so leave out the --tls flags';
  if (/_ALERT_.*(CERTIFICATE|UNKNOWN_CA)/.test(code)) return 'It needs --tls-cert and --tls-key from its own authority';
  if (isCertificateFailure(code)) return `${cause}. Check --tls-ca, and the name in --server`;
  return hasClosed
    ? 'It hung up at once. If it uses TLS, add --tls, and any client certificate that it asks for'
    : cause;
}

/** Opens a stream on a channel of its own, so that each one looks the name up afresh and picks a replica at random. */
export function openConnection(server: string, credentials = new StreamCredentials()): Connection {
  const [channelCredentials, tlsOptions] = credentials.channel(server);
  const watched = new WatchedCredentials(channelCredentials);
  const client = new Client(`dns:${server}`, watched, {
    ...tlsOptions,
    'grpc.use_local_subchannel_pool': 1,
    'grpc.service_config': JSON.stringify({ loadBalancingConfig: [{ pick_first: { shuffleAddressList: true } }] }),
    'grpc.service_config_disable_resolution': 1,
    'grpc.keepalive_time_ms': 30_000,
    'grpc.keepalive_timeout_ms': 20_000,
    'grpc.enable_retries': 0,
    'grpc.enable_channelz': 0,
    'grpc.enable_http_proxy': isLoopbackHost(server.replace(/:\d+$/, '')) ? 0 : 1,
  });
  const { path, requestSerialize, responseDeserialize } = STREAM_METHOD;
  const serialise = (request: RequestInit | Buffer): Buffer =>
    Buffer.isBuffer(request) ? request : requestSerialize(request);
  const call = client.makeBidiStreamRequest(path, serialise, responseDeserialize, credentials.metadata());
  let hasAnswered = false;
  call.once('metadata', () => {
    hasAnswered = true;
  });
  return {
    call,
    explain: ({ code, details, message }) => {
      const cause = (details || message).replace(/\s*\.?( Resolution note: *)?$/, '');
      return code === status.UNAVAILABLE && !hasAnswered ? adviceOn(watched, cause) : cause;
    },
    close: () => {
      call.cancel();
      client.close();
    },
  };
}
