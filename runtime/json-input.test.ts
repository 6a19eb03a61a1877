import { gzipSync } from 'node:zlib';
import Fastify from 'fastify';
import { Type } from 'typebox';
import { expect, test } from 'vitest';
import { checkJsonInput } from './json-input.ts';
import { sendProblem } from './problems.ts';

const Limit = Type.Object({ limit: Type.Integer({ minimum: 0, maximum: 10 }) });
const app = Fastify().setErrorHandler(sendProblem);
checkJsonInput(app);
app.post('/', ({ body }) => body);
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

const TEXT = '{"title":"Café"}';

test.each([
  ['a BOM and CRLF', Buffer.from(`\ufeff${TEXT}\r\n`), 200, TEXT],
  ['Latin-1', Buffer.from(TEXT, 'latin1'), 400, 'Save it as UTF-8'],
  ['UTF-16', Buffer.from(`\ufeff${TEXT}`, 'utf16le'), 400, 'Save it as UTF-8'],
  ['gzip', gzipSync(TEXT), 400, 'The body is compressed'],
  ['over 1 MB', Buffer.alloc(2 << 20, ' '), 413, 'larger than 1 MB, the limit of this route. Send less'],
])('JSON with %s is read whole or refused with its cause', async (_what, body, status, text) => {
  const reply = await app.inject({ method: 'POST', url: '/', body, headers: { 'content-type': 'application/json' } });
  expect([reply.statusCode, reply.body]).toEqual([status, expect.stringContaining(text)]);
});
