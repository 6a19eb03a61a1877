import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import Fastify from 'fastify';
import { expect, onTestFinished, test } from 'vitest';
import { refuseUnreadable, refuseWhileClosing } from './early-refusals.ts';
import { sendProblem } from './problems.ts';

async function start() {
  const app = Fastify({ clientErrorHandler: refuseUnreadable, return503OnClosing: false });
  app.setErrorHandler(sendProblem).get('/', () => 'ok');
  refuseWhileClosing(app);
  let whileClosing = async () => {};
  app.addHook('preClose', () => whileClosing());
  await app.listen({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => app.close());
  const { port } = app.addresses()[0];
  const send = (path) => text(connect(port, '127.0.0.1').end(`GET ${path} HTTP/1.1\r\nhost: localhost\r\n\r\n`));
  const sendWhileClosing = async (path) => {
    let reply = '';
    whileClosing = async () => {
      reply = await send(path);
    };
    await app.close();
    return reply;
  };
  return { send, sendWhileClosing };
}

test('requests that reach no route are refused in the same form as others', async () => {
  const { send, sendWhileClosing } = await start();
  const replies = [await send('/a b'), await send(`/${'a'.repeat(20_000)}`), await sendWhileClosing('/')];
  for (const reply of replies) expect(reply).toContain('content-type: application/problem+json');
  expect(replies.map((reply) => JSON.parse(reply.split('\r\n\r\n')[1]).status)).toEqual([400, 431, 503]);
});
