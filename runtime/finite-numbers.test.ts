import Fastify from 'fastify';
import { Type } from 'typebox';
import { expect, test } from 'vitest';
import { refuseInfinities } from './finite-numbers.ts';
import { sendProblem } from './problems.ts';

const Limit = Type.Object({ limit: Type.Integer({ minimum: 0, maximum: 10 }) });
const app = Fastify().setErrorHandler(sendProblem).addHook('preHandler', refuseInfinities);
app.post('/:limit', { schema: { params: Limit, querystring: Limit, body: Type.Array(Limit) } }, () => 'ok');

async function statusOf(inPath, inQuery, inBody) {
  return (await app.inject({ method: 'POST', url: `/${inPath}?limit=${inQuery}`, body: [{ limit: inBody }] }))
    .statusCode;
}

test.each(['1e400', 'Infinity', '-Infinity'])('%s is refused wherever a number goes', async (text) => {
  expect(await statusOf('1', '1', '1')).toBe(200);
  expect(await statusOf(text, '1', '1')).toBe(400);
  expect(await statusOf('1', text, '1')).toBe(400);
  expect(await statusOf('1', '1', text)).toBe(400);
});
