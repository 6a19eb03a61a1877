import { Type } from 'typebox';
import { UserError } from '../../../profile/errors.ts';
import { endSession, startSession } from '../../../runtime/access/browsers.ts';
import { FLEET_ADMIN, READ, tokenIn } from '../../../runtime/access/needs.ts';
import { createToken, readTokens, revokeToken } from '../../../store/tokens.ts';
import { NewToken, Session, SessionKey, TokenDraft, TokenList, TokenName } from '../api/tokens.ts';
import type { Api, QueryContext } from '../context.ts';
import { strictJson } from './strict-json.ts';

const TOKENS = '/api/v1/tokens';
const SESSION = '/api/v1/session';
const NO_CONTENT = { 204: Type.Null() };

export function addSessionRoutes(app: Api, { keyring }: QueryContext): void {
  const config = { access: READ };
  app.get(
    SESSION,
    { config, schema: { summary: 'What the token of this request allows', response: { 200: Session } } },
    ({ grant }) => ({ ...grant, isOpen: keyring.isOpen }),
  );
  app.post(
    SESSION,
    {
      config,
      schema: { summary: "Sign in: keep this request's token in an encrypted cookie", response: { 200: SessionKey } },
    },
    async (request, reply) => {
      const token = tokenIn(request.headers.authorization);
      if (!token || keyring.isOpen)
        throw new UserError(
          'Signing in needs a server with tokens, and one of them as "Authorization: Bearer TOKEN".',
          'forbidden',
        );
      return { key: startSession(reply, token) };
    },
  );
  app.delete(SESSION, { config, schema: { summary: 'Sign out', response: NO_CONTENT } }, async (_request, reply) => {
    endSession(reply);
    return reply.code(204).send(null);
  });
}

export function addTokenRoutes(app: Api, { sql, keyring }: QueryContext): void {
  const config = { access: FLEET_ADMIN };
  app.get(TOKENS, { config, schema: { summary: 'The tokens in force', response: { 200: TokenList } } }, async () => ({
    tokens: [...keyring.fromFlags.values(), ...(await readTokens(sql)).values()],
  }));
  app.post(
    TOKENS,
    {
      ...strictJson(TokenDraft),
      config,
      schema: { summary: 'Make a token', body: TokenDraft, response: { 201: NewToken } },
    },
    async ({ body: { name, scope, services = null } }, reply) => {
      if (keyring.isOpen && (scope !== 'admin' || services)) {
        throw new UserError(
          'The first token closes this server to all who have none. So that you can make more, give it the scope admin, for all services.',
        );
      }
      const created = await createToken(sql, { name, scope, services });
      await keyring.refresh();
      return reply.code(201).send(created);
    },
  );
  app.delete(
    `${TOKENS}/:name`,
    { config, schema: { summary: 'Revoke a token', params: TokenName, response: NO_CONTENT } },
    async ({ params: { name } }, reply) => {
      if (name.startsWith('--')) throw new UserError("To revoke a token that a server's flag gives, change the flag.");
      await revokeToken(sql, name);
      await keyring.refresh();
      return reply.code(204).send(null);
    },
  );
}
