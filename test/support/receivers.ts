// Receivers that refuse what the real ones refuse or drop, by their documentation, and keep what a person would see.
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { Type } from 'typebox';
import { Value } from 'typebox/value';

const strict = { additionalProperties: false };
const url = Type.String({ pattern: '^https?://' });
const time = Type.String({ format: 'date-time' });
const literal = (type: string, rest: object) => Type.Object({ type: Type.Literal(type), ...rest }, strict);

const card = literal('AdaptiveCard', {
  $schema: Type.Literal('http://adaptivecards.io/schemas/adaptive-card.json'),
  // RichTextBlock came with 1.2, and Teams on phones has nothing later.
  version: Type.Literal('1.2'),
  body: Type.Array(
    Type.Union([
      literal('TextBlock', {
        text: Type.String(),
        weight: Type.Optional(Type.Literal('Bolder')),
        wrap: Type.Literal(true),
      }),
      literal('RichTextBlock', { inlines: Type.Array(literal('TextRun', { text: Type.String() })) }),
    ]),
    { minItems: 1 },
  ),
  actions: Type.Array(literal('Action.OpenUrl', { title: Type.String(), url })),
});
const attachment = Type.Object(
  { contentType: Type.Literal('application/vnd.microsoft.card.adaptive'), contentUrl: Type.Null(), content: card },
  strict,
);
const alert = Type.Object(
  {
    labels: Type.Record(Type.String({ pattern: '^[a-zA-Z_]\\w*$' }), Type.String({ minLength: 1 }), {
      ...strict,
      required: ['alertname'],
    }),
    annotations: Type.Record(Type.String({ pattern: '^[a-zA-Z_]\\w*$' }), Type.String(), strict),
    startsAt: time,
    endsAt: time,
    generatorURL: Type.Optional(url),
  },
  strict,
);

/** By the first part of the path: the body that is taken, its most bytes, and the status of one that is and is not. */
const RULES = {
  slack: [Type.Object({ text: Type.String({ minLength: 1, maxLength: 4000 }) }), 40_000, 200, 400],
  // A `type` names a plugin's kind of post.
  mattermost: [
    Type.Object({
      text: Type.String({ maxLength: 16_383 }),
      type: Type.Optional(Type.String({ pattern: '^custom_' })),
    }),
    65_535,
    200,
    400,
  ],
  google: [Type.Object({ text: Type.String({ minLength: 1 }) }, strict), 32_000, 200, 400],
  // A workflow accepts anything, and fails later.
  teams: [literal('message', { attachments: Type.Array(attachment, { minItems: 1 }) }), 28_000, 202, 202],
  alertmanager: [Type.Array(alert), 1 << 20, 200, 422],
  json: [Type.Object({}), 1 << 20, 204, 400],
} as const;

export type Receiver = keyof typeof RULES;

export function accepts(receiver: Receiver, body: unknown): boolean {
  const [schema, maxBytes] = RULES[receiver];
  if (!Value.Check(schema, body) || Buffer.byteLength(JSON.stringify(body)) > maxBytes) return false;
  return !Array.isArray(body) || body.every(({ startsAt, endsAt }) => startsAt <= endsAt);
}

/** Serves them all on loopback. Under `/private`, it wants a header, and repeats the request in its refusal. */
export async function startReceivers(authorization: string) {
  const taken: { path: string; body: unknown; headers: IncomingMessage['headers'] }[] = [];
  const server = createServer(async (request, response) => {
    const { url: path = '', headers } = request;
    const body = JSON.parse(await text(request));
    const receiver = path.split('/')[1] as Receiver;
    if (path.includes('/private') && headers.authorization !== authorization)
      return response.writeHead(401).end(`Unknown key "${headers.authorization}"\nfor ${path}`);
    if (receiver === 'alertmanager' && !path.endsWith('/api/v2/alerts')) return response.writeHead(404).end();
    const isTaken = headers['content-type'] === 'application/json' && accepts(receiver, body);
    if (isTaken) taken.push({ path, body, headers });
    response.writeHead(RULES[receiver][isTaken ? 2 : 3]).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as { port: number }).port}`,
    takenBy: (start: string) => taken.filter(({ path }) => path.startsWith(`/${start}`)),
    stop: () => server.close().closeAllConnections(),
  };
}
