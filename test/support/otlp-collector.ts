import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';

/** The length-delimited values at the end of a path of protobuf field numbers. */
function valuesAt(message: Uint8Array, [field, ...rest]: number[]): Uint8Array[] {
  const values: Uint8Array[] = [];
  for (const reader = new BinaryReader(message); reader.pos < reader.len; ) {
    const [number, type] = reader.tag();
    if (number === field && type === WireType.LengthDelimited) values.push(reader.bytes());
    else reader.skip(type);
  }
  return rest.length === 0 ? values : values.flatMap((value) => valuesAt(value, rest));
}

function textsAt(message: Uint8Array, path: number[]): string[] {
  return valuesAt(message, path).map((bytes) => Buffer.from(bytes).toString());
}

/** Takes OTLP over HTTP on loopback, and keeps the names in it. */
export class OtlpCollector {
  readonly spans = new Set<string>();
  readonly metrics = new Set<string>();
  readonly resource: Record<string, string> = {};
  private readonly server = createServer(async (request, response) => {
    const body = await buffer(request);
    if (request.url === '/v1/traces') for (const name of textsAt(body, [1, 2, 2, 5])) this.spans.add(name);
    if (request.url === '/v1/metrics') for (const name of textsAt(body, [1, 2, 2, 1])) this.metrics.add(name);
    for (const pair of valuesAt(body, [1, 1, 1])) this.resource[textsAt(pair, [1])[0]] = textsAt(pair, [2, 1])[0];
    response.setHeader('content-type', 'application/x-protobuf').end();
  });

  static async start(): Promise<OtlpCollector> {
    const collector = new OtlpCollector();
    await once(collector.server.listen(0, '127.0.0.1').unref(), 'listening');
    return collector;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }
}
