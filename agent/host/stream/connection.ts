import { Client, type ClientDuplexStream, compressionAlgorithms, credentials } from '@grpc/grpc-js';
import type { StreamResponse } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { type RequestInit, STREAM_METHOD } from '../../../proto/ingest-service.ts';
import { serialiseRequest } from './serialise.ts';

export interface Connection {
  call: ClientDuplexStream<RequestInit, StreamResponse>;
  close(): void;
}

const NO_COMPRESSION = 2;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\]):/;

/** Opens a stream on a channel of its own, so that each one looks the name up afresh and picks a replica at random. */
export function openConnection(server: string): Connection {
  const client = new Client(`dns:${server}`, credentials.createInsecure(), {
    'grpc.use_local_subchannel_pool': 1,
    'grpc.service_config': JSON.stringify({ loadBalancingConfig: [{ pick_first: { shuffleAddressList: true } }] }),
    'grpc.service_config_disable_resolution': 1,
    'grpc.default_compression_algorithm': compressionAlgorithms.gzip,
    'grpc.keepalive_time_ms': 30_000,
    'grpc.keepalive_timeout_ms': 20_000,
    'grpc.enable_retries': 0,
    'grpc.enable_channelz': 0,
    'grpc.enable_http_proxy': LOOPBACK.test(server) ? 0 : 1,
  });
  const { path, responseDeserialize } = STREAM_METHOD;
  const call = client.makeBidiStreamRequest(path, serialiseRequest, responseDeserialize);
  // Ids do not compress, and trying costs both sides more than the rest of a window's handling. grpc-js takes a
  // message's flags in place of its encoding, which Node's own write would refuse.
  const write = call._write.bind(call);
  call._write = (request: RequestInit, _encoding, done) =>
    write(request, String(request.message?.case === 'window' ? NO_COMPRESSION : 0) as BufferEncoding, done);
  return {
    call,
    close: () => {
      call.cancel();
      client.close();
    },
  };
}
