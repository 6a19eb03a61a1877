import { Client, credentials } from '@grpc/grpc-js';
import { noFunctions, type Server } from '../support/server.ts';

export const CPU_ID = 'process_cpu:cpu:nanoseconds:cpu:nanoseconds';

export function post(server: Server, path: string, body, contentType = 'application/json', headers = {}) {
  return fetch(server.url + path, { method: 'POST', body, headers: { 'content-type': contentType, ...headers } });
}

/** Sends an OTLP export over gRPC. Resolves to the error, or to null. */
export function exportOverGrpc(server: Server, body: Buffer, options = {}) {
  const client = new Client(server.grpcAddress, credentials.createInsecure(), options);
  const path = '/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export';
  const asItIs = (bytes) => bytes;
  return new Promise((resolve) => client.makeUnaryRequest(path, asItIs, asItIs, body, resolve)).finally(() =>
    client.close(),
  );
}

/** The weight of stacks that hold a function whose name has this text; without it, of all. 0 for an unknown type. */
export async function weightOf(server: Server, query: string, name?: string): Promise<number> {
  const { total, functions } = await server.get('functions', { query, to: 'now+1m', limit: 10_000 }).catch(noFunctions);
  return name ? (functions.find((row) => row.name.includes(name))?.total ?? 0) : total;
}

export async function labelsOf(server: Server, query: string): Promise<Record<string, string[]>> {
  const { labels } = await server.get('labels', { query, to: 'now+1m' });
  return Object.fromEntries(labels.map(({ name, values }) => [name, values]));
}
