import { type Static, Type } from 'typebox';
import { SCOPES } from '../../../profile/access.ts';

const Scope = Type.Enum(SCOPES, { description: '`admin` includes the other two.' });

const grantFields = {
  name: Type.String(),
  scope: Scope,
  services: Type.Union([Type.Array(Type.String()), Type.Null()], { description: 'Null for all.' }),
};

export const Session = Type.Object({
  ...grantFields,
  isOpen: Type.Boolean({ description: 'The server has no tokens.' }),
});
export type Session = Static<typeof Session>;

export const SessionKey = Type.Object({
  key: Type.String({ description: 'The cookie counts only beside this, as the header `fleetflame-key`.' }),
});
export type SessionKey = Static<typeof SessionKey>;

export const TokenDraft = Type.Object({
  name: Type.String({ description: 'Up to 64 letters, digits and `_.@-`.' }),
  scope: Scope,
  services: Type.Optional(Type.Array(Type.String(), { description: 'Limits it to these, at most 100.' })),
});
export type TokenDraft = Static<typeof TokenDraft>;

export const NewToken = Type.Object({
  ...grantFields,
  createdMs: Type.Number(),
  token: Type.String({ description: 'It is never shown again.' }),
});
export type NewToken = Static<typeof NewToken>;

export const TokenList = Type.Object({
  tokens: Type.Array(
    Type.Object({
      ...grantFields,
      createdMs: Type.Optional(Type.Number({ description: "Missing for one that a server's flag gives." })),
    }),
  ),
});
export type TokenList = Static<typeof TokenList>;

export const TokenName = Type.Object({ name: Type.String() });
