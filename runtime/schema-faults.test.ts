import Fastify from 'fastify';
import { Type } from 'typebox';
import { expect, test } from 'vitest';
import { sendProblem } from './problems.ts';

const app = Fastify({ ajv: { customOptions: { verbose: true } } }).setErrorHandler(sendProblem);
const querystring = Type.Partial(
  Type.Object({ requests: Type.Number({ exclusiveMinimum: 0 }), own: Type.Boolean(), by: Type.Enum(['line', 'pool']) }),
);
const panel = Type.Object({ title: Type.String({ minLength: 1 }), id: Type.Optional(Type.String({ pattern: '^a' })) });
const body = Type.Partial(
  Type.Object({ note: Type.String({ maxLength: 500 }), panels: Type.Array(panel, { maxItems: 2 }) }),
  { propertyNames: Type.Enum(['note', 'panels']) },
);
app.post('/a', { schema: { querystring, body } }, () => '');

const one = { title: 'One' };

test.each([
  [
    'requests=1,000',
    {},
    'The parameter "requests" is "1,000". Use a number, such as 1000 or 2.5, with no commas or unit.',
  ],
  ['requests=0', {}, 'The parameter "requests" is 0. Use a number that is above 0.'],
  ['own=yes', {}, 'The parameter "own" is "yes". Use true or false.'],
  ['by=', {}, 'The parameter "by" is empty. Use one of: line, pool.'],
  ['', { note: 'n'.repeat(1200) }, 'The field "note" has 1,200 characters. Shorten it to 500.'],
  ['', { notes: '' }, 'The body cannot have "notes". Use note, panels.'],
  ['', { panels: [one, { title: '' }] }, 'The field "title" of item 2 of "panels" is empty. Fill it in.'],
  ['', { panels: [{}] }, 'The field "title" of item 1 of "panels" is missing. /openapi.json describes /a.'],
  ['', { panels: [7] }, 'Item 1 of "panels" is 7. Use a JSON object.'],
  ['', { panels: [one, one, one] }, 'The field "panels" has 3 items. Use at most 2.'],
  ['', { panels: [{ ...one, id: 'b' }] }, expect.stringContaining('is "b", which is not valid.')],
  ['', [], 'The body is a list. Use a JSON object.'],
])('a request that does not fit its schema is told so plainly: %#', async (query, payload, detail) => {
  expect((await app.inject({ method: 'POST', url: `/a?${query}`, payload })).json()).toMatchObject({
    status: 400,
    detail,
  });
});
