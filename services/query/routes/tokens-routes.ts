import { UserError } from '../../../profile/errors.ts';
import { endSession, startSession } from '../../../runtime/access/browsers.ts';
import { FLEET_ADMIN, READ, tokenIn } from '../../../runtime/access/needs.ts';
import { createToken, readTokens, revokeToken } from '../../../store/tokens.ts';
import { NewToken, Session, SessionKey, TokenDraft, TokenList, TokenName } from '../api/tokens-schema.ts';
import { route } from './route.ts';

export const tokenRoutes = [
  route({
    method: 'GET',
    path: 'session',
    summary: 'What the token of this request allows',
    access: READ,
    answer: Session,
    handle: ({ grant, keyring }) => ({ ...grant, isOpen: keyring.isOpen }),
  }),
  route({
    method: 'POST',
    path: 'session',
    summary: "Sign in: keep this request's token in an encrypted cookie",
    access: READ,
    answer: SessionKey,
    handle({ request, reply, keyring }) {
      const token = tokenIn(request.headers.authorization);
      if (token && !keyring.isOpen) return { key: startSession(reply, token) };
      throw new UserError(
        'Signing in needs a server with tokens, and one of them as "Authorization: Bearer TOKEN".',
        'forbidden',
      );
    },
  }),
  route({
    method: 'DELETE',
    path: 'session',
    summary: 'Sign out',
    access: READ,
    status: 204,
    handle: ({ reply }) => endSession(reply),
  }),
  route({
    method: 'GET',
    path: 'tokens',
    summary: 'The tokens in force',
    access: FLEET_ADMIN,
    answer: TokenList,
    handle: async ({ sql, keyring }) => ({
      tokens: [...keyring.fromFlags.values(), ...(await readTokens(sql)).values()],
    }),
  }),
  route({
    method: 'POST',
    path: 'tokens',
    summary: 'Make a token',
    access: FLEET_ADMIN,
    body: TokenDraft,
    isStrict: true,
    answer: NewToken,
    status: 201,
    async handle({ body: { name, scope, services = null }, sql, keyring }) {
      if (keyring.isOpen && (scope !== 'admin' || services)) {
        throw new UserError(
          'The first token closes this server to all who have none. So that you can make more, give it the scope admin, for all services.',
        );
      }
      const created = await createToken(sql, { name, scope, services });
      await keyring.refresh();
      return created;
    },
  }),
  route({
    method: 'DELETE',
    path: 'tokens/:name',
    summary: 'Revoke a token',
    access: FLEET_ADMIN,
    params: TokenName,
    status: 204,
    async handle({ params: { name }, sql, keyring }) {
      if (name.startsWith('--')) throw new UserError("To revoke a token that a server's flag gives, change the flag.");
      await revokeToken(sql, name);
      await keyring.refresh();
    },
  }),
];
