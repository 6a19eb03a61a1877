import { once } from 'node:events';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { PodWatch } from '../../agent/host/kubernetes/pod-watch.ts';
import { certificate } from '../access/certificates.ts';
import { temporaryFolder } from '../support/process.ts';

const added = (uid: string) =>
  `${JSON.stringify({ type: 'ADDED', object: { metadata: { uid }, spec: { containers: [] } } })}\n`;

// The real API is in test/interop/helm.test.ts. This one does what that does only after minutes.
test('a watch takes up a renewed token, says why it is refused, and forgets pods only after a full watch', async () => {
  const [authority, accountFolder] = [certificate(), temporaryFolder()];
  const { tlsCert: cert, tlsKey: key } = certificate(authority);
  copyFileSync(authority.tlsCert, join(accountFolder, 'ca.crt'));
  writeFileSync(join(accountFolder, 'token'), 'old');
  const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const access = { host: '127.0.0.1', port: String(server.address().port), accountFolder };
  vi.spyOn(Math, 'random').mockReturnValue(0);
  const watch = new PodWatch(access, 'node-1', pino({ enabled: false }));
  onTestFinished(async () => {
    vi.restoreAllMocks();
    await watch.stop();
    server.close();
  });
  const uids = () => [...watch.pods.keys()];

  const [, first] = await once(server, 'request');
  writeFileSync(join(accountFolder, 'token'), 'new\n');
  first.write(`${added('a')}${added('b')}{"type":"ERROR","object":{"message":"too old"}}\n`);
  const [request, second] = await once(server, 'request');
  expect([request.headers.authorization, watch.trouble]).toEqual(['Bearer new', expect.stringMatching(/: too old$/)]);
  second.writeHead(403).end('{"message":"pods is forbidden"}');
  const [, third] = await once(server, 'request');
  expect([uids(), watch.trouble]).toEqual([['a', 'b'], 'Cannot watch the pods of node node-1: pods is forbidden']);

  third.write(added('b') + added('c'));
  await expect.poll(uids).toEqual(['a', 'b', 'c']);
  const now = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() => now() + 300_000);
  third.socket.destroy();
  await expect.poll(uids).toEqual(['b', 'c']);
});
