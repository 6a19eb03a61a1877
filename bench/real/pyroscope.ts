import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { create, toBinary } from '@bufbuild/protobuf';
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import type { Labels } from '../../profile/labels.ts';
import { sum } from '../../profile/model.ts';
import { PairTable } from '../../profile/pair-table.ts';
import type { TimeRange } from '../../profile/time.ts';
import { ProfileSchema, ValueTypeSchema } from '../../proto/gen/outside/pprof_pb.ts';
import { PushRequestSchema } from '../../proto/gen/outside/push_pb.ts';
import { freePort, Process, temporaryFolder, waitUntil } from '../../test/support/process.ts';
import type { RecordedWindow, Recording } from './recordings.ts';

const LOOPBACK = '127.0.0.1';
/** How many of the segments that it writes twice a second go into a block of each level. */
const SEGMENTS_A_BLOCK = [1, 20, 200];
const PERIOD_TYPE_FIELD = 11;
const COMPACTION_LEVEL_FIELD = 5;

const unitOf = (type: string): string => (type === 'alloc' ? 'bytes' : 'nanoseconds');

/** With the daemon's names, and pools and classes as frames. Counts are left out, since each would be stored as a second profile. */
export function gzippedPprof(
  { functions, stacks }: Pick<Recording, 'functions' | 'stacks'>,
  window: Pick<RecordedWindow, 'type' | 'stacks' | 'weights' | 'durationMs'>,
  startMs: number,
): Uint8Array {
  const strings = new Map([['', 0]]);
  const stringIndex = (text: string): bigint => BigInt(strings.get(text) ?? strings.set(text, strings.size).size - 1);
  const functionIds = new Map<number, number>();
  const locations = new PairTable();
  const sample = window.stacks.map((stackIndex, position) => {
    const stack = stacks[stackIndex];
    const locationId: bigint[] = [];
    for (let i = stack.length - 2; i >= 0; i -= 2) {
      const functionId = functionIds.get(stack[i]) ?? functionIds.set(stack[i], functionIds.size + 1).size;
      locationId.push(BigInt(1 + locations.intern(functionId, stack[i + 1])));
    }
    return { locationId, value: [BigInt(window.weights[position])] };
  });
  const type = create(ValueTypeSchema, { type: stringIndex(window.type), unit: stringIndex(unitOf(window.type)) });
  const profile = create(ProfileSchema, {
    sampleType: [type],
    sample,
    mapping: [{ id: 1n, hasFunctions: true }],
    location: Array.from({ length: locations.size }, (_, index) => ({
      id: BigInt(index + 1),
      mappingId: 1n,
      line: [{ functionId: BigInt(locations.firsts[index]), line: BigInt(locations.seconds[index]) }],
    })),
    function: Array.from(functionIds, ([index, id]) => ({
      id: BigInt(id),
      name: stringIndex(functions[index].name),
      filename: stringIndex(functions[index].file),
    })),
    stringTable: [...strings.keys()],
    timeNanos: BigInt(startMs) * 1_000_000n,
    durationNanos: BigInt(window.durationMs) * 1_000_000n,
  });
  const periodType = new BinaryWriter()
    .tag(PERIOD_TYPE_FIELD, WireType.LengthDelimited)
    .bytes(toBinary(ValueTypeSchema, type));
  return gzipSync(Buffer.concat([toBinary(ProfileSchema, profile), periodType.finish()]));
}

/** A block ends with its metadata, the length of that, and a checksum. */
function compactionLevel(block: Buffer): number {
  const end = block.length - 8;
  const reader = new BinaryReader(block.subarray(end - block.readUInt32BE(end), end));
  while (reader.pos < reader.len) {
    const [field, wireType] = reader.tag();
    if (field === COMPACTION_LEVEL_FIELD) return reader.uint32();
    reader.skip(wireType);
  }
  return 0;
}

/** Pyroscope 2 as one process, which stores its blocks in a folder. It listens on loopback and reports to nobody. */
export class Pyroscope {
  private constructor(
    readonly process: Process,
    private readonly url: string,
    private readonly folder: string,
  ) {}

  static async start(binary: string): Promise<Pyroscope> {
    const folder = temporaryFolder();
    const [httpPort, grpcPort, raftPort, gossipPort] = await Promise.all([1, 2, 3, 4].map(freePort));
    const settings = {
      'architecture.storage': 'v2',
      'usage-stats.enabled': false,
      'tracing.enabled': false,
      'self-profiling.disable-push': true,
      'self-profiling.block-profile-rate': 0,
      'self-profiling.mutex-profile-fraction': 0,
      'log.level': 'warn',
      'server.http-listen-address': LOOPBACK,
      'server.http-listen-port': httpPort,
      'server.grpc-listen-address': LOOPBACK,
      'server.grpc-listen-port': grpcPort,
      'memberlist.bind-addr': LOOPBACK,
      'memberlist.bind-port': gossipPort,
      'memberlist.advertise-addr': LOOPBACK,
      'memberlist.advertise-port': gossipPort,
      'metastore.address': `${LOOPBACK}:${grpcPort}`,
      'metastore.raft.server-id': `${LOOPBACK}:${raftPort}`,
      'metastore.raft.bind-address': `${LOOPBACK}:${raftPort}`,
      'metastore.raft.advertise-address': `${LOOPBACK}:${raftPort}`,
      'query-backend.address': `${LOOPBACK}:${grpcPort}`,
      'distributor.ring.instance-addr': LOOPBACK,
      'overrides-exporter.ring.instance-addr': LOOPBACK,
      'query-frontend.instance-addr': LOOPBACK,
      'segment-writer.lifecycler.addr': LOOPBACK,
      'metastore.min-ready-duration': '0s',
      'segment-writer.min-ready-duration': '0s',
      // One shard gives it the fewest and largest blocks.
      'segment-writer.num-tokens': 1,
      'distributor.ingestion-rate-limit-mb': 1000,
      'distributor.ingestion-burst-size-mb': 1000,
      'compaction-worker.temp-dir': folder,
      'storage.backend': 'filesystem',
      'storage.filesystem.dir': join(folder, 'objects'),
    };
    const flags = Object.entries(settings).map(([name, value]) => `-${name}=${value}`);
    const started = new Process(binary, flags, { cwd: folder });
    const url = `http://${LOOPBACK}:${httpPort}`;
    await waitUntil('Pyroscope', () => {
      if (!started.isRunning) throw new Error(`Pyroscope has ended:\n${started.stderr}`);
      return fetch(`${url}/ready`).then(
        ({ ok }) => ok,
        () => false,
      );
    });
    return new Pyroscope(started, url, folder);
  }

  async push(service: string, labels: Labels, profiles: { type: string; pprof: Uint8Array }[]): Promise<void> {
    const series = profiles.map(({ type, pprof }) => ({
      labels: Object.entries({ __name__: type, service_name: service, ...labels }).map(([name, value]) => ({
        name,
        value,
      })),
      samples: [{ rawProfile: pprof }],
    }));
    await this.call(
      'push.v1.PusherService/Push',
      'proto',
      toBinary(PushRequestSchema, create(PushRequestSchema, { series })),
    );
  }

  /** Asks for a flame graph with its usual detail, and returns its total. */
  async graphTotal(type: string, service: string, { fromMs, toMs }: TimeRange): Promise<number> {
    const request = {
      profileTypeID: [type, type, unitOf(type), type, unitOf(type)].join(':'),
      labelSelector: `{service_name="${service}"}`,
      start: fromMs,
      end: toMs,
    };
    const response = await this.call(
      'querier.v1.QuerierService/SelectMergeStacktraces',
      'json',
      JSON.stringify(request),
    );
    const { flamegraph } = (await response.json()) as { flamegraph: { total?: string } };
    return Number(flamegraph.total ?? 0);
  }

  /**
   * Has all that was pushed compacted up to a level, and returns the bytes of those blocks alone. Only further segments
   * bring that about, so it pushes profiles of one sample until there are enough.
   */
  async compact(level: number, timeMs: number): Promise<number> {
    const blockCount = Math.ceil(this.objects('segments').length / SEGMENTS_A_BLOCK[level]);
    const table = { functions: [{ name: 'idle', file: '', kind: 'java' as const }], stacks: [[0, 0]] };
    const pprof = gzippedPprof(table, { type: 'cpu', stacks: [0], weights: [1], durationMs: 1 }, timeMs);
    while (this.objects('segments').length < blockCount * SEGMENTS_A_BLOCK[level])
      await this.push('filler', {}, [{ type: 'cpu', pprof }]);
    await waitUntil('Pyroscope to compact', async () => (await this.compactedBlocks(level)) >= blockCount);
    const blocks = this.objects('blocks').map((path) => readFileSync(path));
    return sum(blocks.filter((block) => compactionLevel(block) === level).map((block) => block.length));
  }

  private async compactedBlocks(level: number): Promise<number> {
    // Its metrics cost it CPU to list, so they are not asked for often.
    await sleep(2000);
    const metrics = await (await fetch(`${this.url}/metrics`)).text();
    const line = new RegExp(`scheduler_queue_completed_jobs_total\\{level="${level - 1}"\\} (\\d+)`).exec(metrics);
    return Number(line?.[1] ?? 0);
  }

  private objects(kind: 'segments' | 'blocks'): string[] {
    const folder = join(this.folder, 'objects', kind);
    const names = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [];
    return names.filter((name) => name.endsWith('block.bin')).map((name) => join(folder, name));
  }

  private async call(method: string, format: string, body: string | Uint8Array): Promise<Response> {
    const headers = { 'content-type': `application/${format}` };
    const response = await fetch(`${this.url}/${method}`, { method: 'POST', headers, body });
    if (!response.ok) throw new Error(`Pyroscope refused ${method}: ${await response.text()}`);
    return response;
  }
}
