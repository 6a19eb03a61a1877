import { promisify } from 'node:util';
import { Server, ServerCredentials, type ServerDuplexStream } from '@grpc/grpc-js';
import { onTestFinished } from 'vitest';
import { EXITS_TYPE } from '../../profile/exit-causes.ts';
import type { AttachRequest } from '../../proto/gen/fleetflame/v1/control_pb.ts';
import { Outcome, type Stacks, type StreamRequest, type Window } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import type { HostStatus } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import { PROTOCOL_VERSION, type ResponseInit, STREAM_METHOD } from '../../proto/ingest-service.ts';
import { decodeRequest } from '../support/requests.ts';

/** One stream, from the server's side. */
class Peer {
  constructor(readonly call: ServerDuplexStream<StreamRequest, ResponseInit>) {}

  send(message: ResponseInit['message']): void {
    this.call.write({ message } as ResponseInit);
  }

  ack({ ticket }: { ticket: number }, outcome = Outcome.STORED, reason = '', retryAfterMs = 0): void {
    this.send({ case: 'ack', value: { ticket, outcome, reason, retryAfterMs } });
  }
}

/** A gRPC server that answers as a test tells it to, for what real ingest does only rarely. */
export class ScriptedIngest {
  address = '';
  protocolVersion = PROTOCOL_VERSION;
  maxWindowsInFlight = 8;
  readonly peers: Peer[] = [];
  readonly windows: Window[] = [];
  /** Records of exits are always taken, and kept apart. */
  readonly exits: Window[] = [];
  readonly stacks: Stacks[] = [];
  readonly statuses: HostStatus[] = [];
  onWindow = (window: Window, peer: Peer): void => peer.ack(window);
  onAttachRequest = ({ ticket }: AttachRequest, peer: Peer): void =>
    peer.send({ case: 'attachAnswer', value: { ticket } });

  /** Listens on loopback until the test ends. */
  async start(): Promise<this> {
    const server = new Server();
    const stream = { ...STREAM_METHOD, requestDeserialize: decodeRequest };
    server.addService({ stream }, { stream: (call: Peer['call']) => this.serve(new Peer(call)) });
    const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', ServerCredentials.createInsecure());
    this.address = `127.0.0.1:${port}`;
    onTestFinished(() => server.forceShutdown());
    return this;
  }

  private serve(peer: Peer): void {
    this.peers.push(peer);
    peer.call.on('end', () => peer.call.end());
    peer.call.on('data', ({ message }: StreamRequest) => {
      if (message.case === 'hello') {
        const { protocolVersion, maxWindowsInFlight } = this;
        peer.send({ case: 'welcome', value: { protocolVersion, maxWindowsInFlight } });
        peer.send({ case: 'control', value: {} });
      } else if (message.case === 'stacks') this.stacks.push(message.value);
      else if (message.case === 'status') this.statuses.push(message.value);
      else if (message.case === 'attachRequest') this.onAttachRequest(message.value, peer);
      else if (message.case === 'window' && message.value.type === EXITS_TYPE) {
        this.exits.push(message.value);
        peer.ack(message.value);
      } else if (message.case === 'window') {
        this.windows.push(message.value);
        this.onWindow(message.value, peer);
      }
    });
  }
}
