import { randomBytes } from 'k6/crypto';
import { b64decode, b64encode } from 'k6/encoding';
import execution from 'k6/execution';
import { Counter, Trend } from 'k6/metrics';
import { Client, Stream } from 'k6/net/grpc';
import { authorisation, PERIOD_NS, type Run, serviceName, settings } from './settings.ts';
import { drawSamples, ID_BYTES, stackId, stacksAt } from './stacks.ts';

interface PendingWindow {
  stacks: number[];
  window: object;
  sentMs: number;
}

interface Reply {
  welcome?: object;
  drain?: object;
  needStacks?: { ticket: number; positions: number[] };
  ack?: { ticket: number; outcome: string; reason: string; retryAfterMs: number };
}

const STACKS_PER_MESSAGE = 1000;

const client = new Client();
client.load(['../proto'], 'fleetflame/v1/ingest.proto');
const ackTime = new Trend('ack_duration', true);
const storedWindows = new Counter('windows_stored');
const putOffWindows = new Counter('windows_put_off');
const sentStacks = new Counter('stacks_sent');
const errors = new Counter('ingest_errors');

function fail(cause: string): void {
  errors.add(1);
  console.error(cause);
}

/** One host's stream. It answers requests for stacks, resends what is put off, and reconnects when it is drained. */
class HostStream {
  private readonly pending = new Map<number, PendingWindow>();
  private readonly inFlight = new Set<number>();
  private stream?: Stream;
  private phase: 'greeting' | 'open' | 'draining' | 'ending' = 'greeting';
  private pausedUntilMs = 0;
  private lastTicket = 0;
  private owedWindows = settings.windows * settings.jvmsPerHost;

  constructor(private readonly name: string) {
    this.connect();
  }

  send(stacks: number[], window: object): void {
    this.pending.set(++this.lastTicket, { stacks, window, sentMs: Date.now() });
    this.pump();
  }

  private connect(): void {
    client.connect(settings.server, { plaintext: !settings.isTls });
    this.phase = 'greeting';
    this.stream = new Stream(client, 'fleetflame.v1.IngestService/Stream', { metadata: authorisation('INGEST') });
    this.stream.on('data', (reply: Reply) => this.receive(reply));
    this.stream.on('error', (error: Error) => fail(`The stream broke: ${error.message}`));
    this.stream.on('end', () => {
      client.close();
      if (this.phase === 'ending' && this.owedWindows > 0) this.connect();
    });
    this.stream.write({ hello: { protocolVersion: 1, daemonVersion: 'k6', daemonId: this.name, hostName: this.name } });
  }

  private pump(): void {
    if (this.phase === 'open' && Date.now() >= this.pausedUntilMs) {
      for (const [ticket, { window }] of this.pending) {
        if (this.inFlight.has(ticket)) continue;
        this.inFlight.add(ticket);
        this.stream.write({ window: { ...window, ticket } });
      }
    }
    if (
      this.phase !== 'ending' &&
      (this.owedWindows === 0 || (this.phase === 'draining' && this.inFlight.size === 0))
    ) {
      this.phase = 'ending';
      this.stream.end();
    }
  }

  private receive({ welcome, drain, needStacks, ack }: Reply): void {
    if (welcome) this.phase = 'open';
    if (drain && this.phase === 'open') this.phase = 'draining';
    if (needStacks) this.sendStacks(needStacks.ticket, needStacks.positions);
    if (ack) this.acknowledge(ack);
    this.pump();
  }

  private sendStacks(ticket: number, positions: number[]): void {
    sentStacks.add(positions.length);
    for (let from = 0; from < positions.length; from += STACKS_PER_MESSAGE) {
      const part = positions.slice(from, from + STACKS_PER_MESSAGE);
      this.stream.write({ stacks: { ticket, ...stacksAt(this.pending.get(ticket).stacks, part) } });
    }
  }

  private acknowledge({ ticket, outcome, reason, retryAfterMs }: NonNullable<Reply['ack']>): void {
    this.inFlight.delete(ticket);
    if (outcome === 'OUTCOME_RETRY') {
      putOffWindows.add(1);
      this.pausedUntilMs = Date.now() + retryAfterMs;
      setTimeout(() => this.pump(), retryAfterMs + 10);
      return;
    }
    if (outcome === 'OUTCOME_REJECTED') fail(`A window was rejected: ${reason}`);
    else storedWindows.add(1);
    ackTime.add(Date.now() - this.pending.get(ticket).sentMs);
    this.pending.delete(ticket);
    this.owedWindows--;
  }
}

function idsOf(stacks: number[], recurring: Uint8Array): string {
  const ids = new Uint8Array(stacks.length * ID_BYTES);
  for (const [position, stack] of stacks.entries()) {
    const id = stack < settings.stacks ? recurring.subarray(stack * ID_BYTES, (stack + 1) * ID_BYTES) : stackId(stack);
    ids.set(id, position * ID_BYTES);
  }
  return b64encode(ids.buffer);
}

/** Plays one host for the whole run. The fleet's JVMs end their windows at evenly spread moments. */
export function host(run: Run): void {
  const { hosts, jvmsPerHost, windows, windowMs } = settings;
  const index = execution.scenario.iterationInTest;
  const hostName = `load-test-host-${index}`;
  const stream = new HostStream(hostName);
  const recurring = new Uint8Array(b64decode(run.stackIds));
  for (let jvm = index * jvmsPerHost; jvm < (index + 1) * jvmsPerHost; jvm++) {
    const labels = { load_run: run.id, instance: `${run.id}-${jvm}`, host: hostName };
    const ofJvm = {
      runId: b64encode(randomBytes(16)),
      type: 'cpu',
      service: serviceName(jvm),
      labels,
      period: PERIOD_NS,
    };
    const sendWindow = (sequence: number): void => {
      const samples = drawSamples();
      const stacks = [...samples.keys()];
      const time = { sequence, startUnixMs: Date.now() - windowMs, durationMs: windowMs };
      stream.send(stacks, { ...ofJvm, ...time, stackIds: idsOf(stacks, recurring), counts: [...samples.values()] });
    };
    for (let sequence = 0; sequence < windows; sequence++) {
      setTimeout(() => sendWindow(sequence), (sequence + jvm / (hosts * jvmsPerHost)) * windowMs);
    }
  }
}
