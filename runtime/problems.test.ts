import { connect } from 'node:net';
import { PassThrough } from 'node:stream';
import { finished } from 'node:stream/promises';
import Fastify from 'fastify';
import { expect, onTestFinished, test } from 'vitest';
import { sendProblem } from './problems.ts';

test('a client that leaves is no failure in the log, but a stream that breaks under a waiting one is', async () => {
  const logged = [];
  const app = Fastify({ logger: { level: 'warn', stream: { write: (line) => logged.push(JSON.parse(line).msg) } } });
  // Fastify reports a stream's end to the error handler, as it does for a gzipped answer.
  let handled = 0;
  app.setErrorHandler((error, request, reply) => {
    sendProblem(error, request, reply);
    handled++;
  });
  app.post('/left', async (_request, reply) => {
    client.destroy();
    await finished(reply.raw).catch(() => {});
    return new PassThrough();
  });
  app.post('/broken', async () => new PassThrough().destroy());
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => app.close());

  const client = connect(app.addresses()[0].port, '127.0.0.1');
  client.write('POST /left HTTP/1.1\r\nhost: a\r\ncontent-type: text/plain\r\ncontent-length: 1\r\n\r\na');
  await expect.poll(() => handled, { timeout: 30_000 }).toBe(1);
  expect(logged).toEqual([]);
  expect((await fetch(`${url}/broken`, { method: 'POST' })).status).toBe(500);
  expect(logged).toEqual(['a request failed']);
});
