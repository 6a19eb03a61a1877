import { Client, type ClientDuplexStream } from '@grpc/grpc-js';
import type { StreamResponse } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { type RequestInit, STREAM_METHOD } from '../../../proto/ingest-service.ts';
import { StreamCredentials } from './credentials.ts';
import { serialiseRequest } from './serialise.ts';

export interface Connection {
  call: ClientDuplexStream<RequestInit, StreamResponse>;
  close(): void;
}

const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\]):/;

/** Opens a stream on a channel of its own, so that each one looks the name up afresh and picks a replica at random. */
export function openConnection(server: string, credentials = new StreamCredentials()): Connection {
  const [channelCredentials, tlsOptions] = credentials.channel(server);
  const client = new Client(`dns:${server}`, channelCredentials, {
    ...tlsOptions,
    'grpc.use_local_subchannel_pool': 1,
    'grpc.service_config': JSON.stringify({ loadBalancingConfig: [{ pick_first: { shuffleAddressList: true } }] }),
    'grpc.service_config_disable_resolution': 1,
    'grpc.keepalive_time_ms': 30_000,
    'grpc.keepalive_timeout_ms': 20_000,
    'grpc.enable_retries': 0,
    'grpc.enable_channelz': 0,
    'grpc.enable_http_proxy': LOOPBACK.test(server) ? 0 : 1,
  });
  const { path, responseDeserialize } = STREAM_METHOD;
  const call = client.makeBidiStreamRequest(path, serialiseRequest, responseDeserialize, credentials.metadata());
  return {
    call,
    close: () => {
      call.cancel();
      client.close();
    },
  };
}
