import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:tls';
import { toBinary } from '@bufbuild/protobuf';
import { expect, onTestFinished, test } from 'vitest';
import { StreamClient } from '../../agent/host/stream/client.ts';
import { StreamCredentials } from '../../agent/host/stream/credentials.ts';
import type { OutgoingWindow } from '../../agent/host/stream/window.ts';
import { FRAME_KINDS, type Profile } from '../../profile/model.ts';
import { stackIds } from '../../profile/stack-id.ts';
import { Outcome, type Stacks, StacksSchema } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { createLog } from '../../runtime/log.ts';
import { certificate } from '../access/certificates.ts';
import { Host } from '../fleet/host.ts';
import { newRunId, sendable, windowOf } from '../fleet/windows.ts';
import { ScriptedIngest } from './scripted-ingest.ts';

function profileOf(stackCount: number, nameLength = 8): Profile {
  const indexes = Array.from({ length: stackCount }, (_, i) => i);
  return {
    functions: indexes.map((i) => ({ name: `f${i}`.padEnd(nameLength, 'x'), file: '', kind: 'java' })),
    stacks: indexes.map((i) => [0, 1, i, 2]),
    counts: indexes.map((i) => i + 1),
    weights: indexes.map((i) => (i + 1) * 10),
  };
}

/** The frames of each stack, with those of the prefix that it shares. */
function wholeStacks({ stacks }: Stacks): number[][] {
  const paths: number[][] = [];
  return stacks.map(({ prefixDistance, frames }) => {
    let path = prefixDistance > 0 ? paths[paths.length - prefixDistance] : [];
    for (let i = 0; i < frames.length; i += 2) {
      path = [...path, frames[i], frames[i + 1]];
      paths.push(path);
    }
    return path;
  });
}

/** Sends a window for each profile, and returns the outcomes as they come. */
function send(server: string, profiles: Profile[], answerTimeoutMs?: number) {
  const header = { runId: 'ab'.repeat(16), type: 'cpu', service: 's', labels: {}, runStartMs: 1, startMs: 2 };
  const numbers = { durationMs: 3, period: 10, failedSamples: 0, droppedSamples: 0 };
  const windows = profiles.map((profile, sequence) => ({
    ...header,
    ...numbers,
    sequence,
    profile: sendable(profile),
  }));
  const waiting: OutgoingWindow[] = [...windows];
  const outcomes: string[] = [];
  const client = new StreamClient({
    ...{ server, daemonId: 'd', hostName: 'h', log: createLog('silent'), answerTimeoutMs },
    source: {
      take: () => waiting.shift(),
      putBack: ({ sequence }) => void waiting.unshift(windows[sequence]),
      settle: ({ sequence }, { outcome }) => void outcomes.push(`${sequence} ${outcome}`),
    },
  });
  onTestFinished(() => client.stop());
  return outcomes;
}

test('a window with a stack that no message can hold is set aside, and holds up no other', async () => {
  const ingest = await new ScriptedIngest().start();
  const { functions } = profileOf(2200, 2000);
  const huge = { functions, stacks: [functions.flatMap((_, i) => [i, 1])], counts: [1], weights: [10] };
  ingest.onWindow = (window, peer) =>
    window.sequence > 0
      ? peer.ack(window)
      : peer.send({ case: 'needStacks', value: { ticket: window.ticket, positions: [0] } });
  const outcomes = send(ingest.address, [huge, profileOf(1)]);
  await expect.poll(() => outcomes).toEqual(['0 rejected', '1 stored']);
  expect(ingest.peers).toHaveLength(1);
});

test('odd weights go first, and asked-for stacks arrive in a few messages of up to 1 MiB that match their ids', async () => {
  const ingest = await new ScriptedIngest().start();
  const profile = profileOf(3000, 2000);
  profile.weights[2999] = 7;
  const positions = profile.stacks.map((_, i) => i).filter((i) => i !== 5);
  ingest.onWindow = ({ ticket }, peer) => peer.send({ case: 'needStacks', value: { ticket, positions } });
  send(ingest.address, [profile]);
  await expect.poll(() => ingest.stacks.flatMap(({ stacks }) => stacks.map((s) => s.position))).toEqual(positions);

  const [window] = ingest.windows;
  expect([window.weights, window.counts.slice(0, 3)]).toEqual([[7n], [3000, 1, 2]]);
  expect(ingest.stacks.length).toBeLessThan(20);
  for (const message of ingest.stacks) {
    expect(toBinary(StacksSchema, message).length).toBeLessThan(1.1 * 2 ** 20);
    const functions = message.functions.map(({ name, file, kind }) => ({ name, file, kind: FRAME_KINDS[kind] }));
    const ids = stackIds({ functions, stacks: wholeStacks(message) });
    const claimed = message.stacks.map(({ position }) => window.stackIds.subarray(position * 8, position * 8 + 8));
    expect(Buffer.concat(claimed).equals(ids)).toBe(true);
  }
  ingest.peers[0].ack(window);
});

/** Takes one window at a time, asks for every id, and numbers the first 100 functions and frames of a window with ids. */
async function numberingIngest(): Promise<ScriptedIngest> {
  const ingest = await new ScriptedIngest().start();
  ingest.maxWindowsInFlight = 1;
  ingest.onWindow = ({ ticket, numbering, counts }, peer) => {
    const runs = numbering ? [] : [0, 1, 100];
    if (!numbering) peer.send({ case: 'needStacks', value: { ticket, positions: [...counts.keys()] } });
    const numbers = { numbering: 7n, fromUnixMs: 0n, toUnixMs: 9n, functionRuns: runs, stackRuns: runs };
    peer.send({ case: 'ack', value: { ticket, outcome: Outcome.STORED, numbers } });
  };
  return ingest;
}

test('once it has numbers, a window is one message that names only what is new, unless that is too much', async () => {
  const ingest = await numberingIngest();
  const next = profileOf(4);
  next.stacks[3] = [0, 1, 2, 2, 1, 5, 3, 6];
  const outcomes = send(ingest.address, [profileOf(3), next, profileOf(3000, 2000)]);
  await expect.poll(() => outcomes).toHaveLength(3);
  expect(ingest.windows.map(({ numbering, stackIds }) => [numbering, stackIds.length / 8])).toEqual([
    [0n, 3],
    [7n, 0],
    [0n, 3000],
  ]);
  expect(ingest.stacks.map(({ ticket }) => ticket)).not.toContain(ingest.windows[1].ticket);
  // The three stacks have the numbers 2 to 4, after the frame that they share. f1 is function 2.
  expect(ingest.windows[1]).toMatchObject({
    stackSteps: [5, 3, 3, 0],
    counts: [1, 2, 3, 4],
    newStacks: { functions: [{ name: 'f3xxxxxx' }], stacks: [{ prefixStep: 4, frames: [1 + 2, 5, 0, 6] }] },
  });
});

test('a window whose numbering the server has forgotten goes again by ids, without the pause asked for', async () => {
  const ingest = await numberingIngest();
  const { onWindow } = ingest;
  const refusal = { outcome: Outcome.RETRY, retryAfterMs: 300_000, isNumberingUnknown: true };
  ingest.onWindow = (window, peer) =>
    window.numbering
      ? peer.send({ case: 'ack', value: { ticket: window.ticket, ...refusal } })
      : onWindow(window, peer);
  const outcomes = send(ingest.address, [profileOf(1), profileOf(1)]);
  await expect.poll(() => outcomes).toEqual(['0 stored', '1 stored']);
  expect(ingest.windows.map(({ numbering }) => numbering)).toEqual([0n, 7n, 0n]);
});

test('no more windows are in flight than the server allows, and a Drain lets them finish first', async () => {
  const ingest = await new ScriptedIngest().start();
  ingest.maxWindowsInFlight = 2;
  ingest.onWindow = () => {};
  const outcomes = send(
    ingest.address,
    [1, 2, 3].map((size) => profileOf(size)),
  );
  await expect.poll(() => ingest.windows.length).toBe(2);

  const [first] = ingest.peers;
  const streamsUsed: number[] = [];
  ingest.onWindow = (window, peer) => {
    streamsUsed.push(ingest.peers.indexOf(peer));
    peer.ack(window);
  };
  first.send({ case: 'drain', value: {} });
  first.ack(ingest.windows[1], Outcome.DUPLICATE);
  first.ack(ingest.windows[0]);
  await expect.poll(() => outcomes).toEqual(['1 duplicate', '0 stored', '2 stored']);
  expect(streamsUsed).toEqual([1]);
});

test('after RETRY the window is sent again, and not before the time asked for', async () => {
  const ingest = await new ScriptedIngest().start();
  const timesMs: number[] = [];
  ingest.onWindow = (window, peer) =>
    timesMs.push(performance.now()) === 1 ? peer.ack(window, Outcome.RETRY, 'busy', 400) : peer.ack(window);
  const outcomes = send(ingest.address, [profileOf(1)]);
  await expect.poll(() => outcomes).toEqual(['0 stored']);
  expect(timesMs[1] - timesMs[0]).toBeGreaterThan(390);
});

test('a run that is put off holds up no other', async () => {
  const ingest = await new ScriptedIngest().start();
  const refusal = { outcome: Outcome.RETRY, retryAfterMs: 60_000, isForOneRun: true };
  ingest.onWindow = ({ ticket, service }, peer) =>
    service === 'away' ? peer.send({ case: 'ack', value: { ticket, ...refusal } }) : peer.ack({ ticket });
  const host = new Host(ingest.address);
  onTestFinished(() => host.client.stop());
  const runId = newRunId();
  const backlog = Array.from({ length: 20 }, (_, sequence) => windowOf('away', { a: 1 }, { runId, sequence }));
  host.send(...backlog, windowOf('here', { a: 1 }));
  await expect.poll(() => host.unanswered, { timeout: 30_000 }).toBe(20);
  expect(ingest.windows).toHaveLength(ingest.maxWindowsInFlight + 1);
});

test('a server that stops answering is left, and the window goes to the next stream', async () => {
  const ingest = await new ScriptedIngest().start();
  ingest.onWindow = (window, peer) => ingest.windows.length > 1 && peer.ack(window);
  const outcomes = send(ingest.address, [profileOf(1)], 1000);
  await expect.poll(() => outcomes).toEqual(['0 stored']);
  expect(ingest.peers.length).toBeGreaterThan(1);
});

test('each way that TLS can fail has its own advice', async () => {
  const authority = certificate();
  const [own, tlsCa] = [certificate(authority), authority.tlsCert];
  const pems = { cert: readFileSync(own.tlsCert), key: readFileSync(own.tlsKey), ca: readFileSync(tlsCa) };
  const strict = createServer({ ...pems, requestCert: true, ALPNProtocols: ['h2'] }).listen(0, '127.0.0.1');
  await once(strict, 'listening');
  onTestFinished(() => void strict.close());
  const [secure, plain] = [`127.0.0.1:${strict.address().port}`, (await new ScriptedIngest().start()).address];
  const cases = [
    [plain, { tlsCa }, 'It does not use TLS'],
    [secure, {}, 'add --tls'],
    [secure, { tlsCa: certificate().tlsCert }, 'Check --tls-ca'],
    [secure, { tlsCa }, 'It needs --tls-cert'],
  ] as const;
  for (const [server, flags, advice] of cases) {
    const source = { take: () => undefined, putBack: () => {}, settle: () => {} };
    const credentials = new StreamCredentials(flags);
    const client = new StreamClient({
      server,
      credentials,
      source,
      daemonId: 'd',
      hostName: 'h',
      log: createLog('silent'),
    });
    onTestFinished(() => client.stop());
    await expect.poll(() => client.trouble).toContain(advice);
  }
});
