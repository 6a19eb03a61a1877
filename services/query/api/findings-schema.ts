import { type Static, Type } from 'typebox';
import {
  FINDING_DETAILS,
  FINDING_KINDS,
  FINDING_STATES,
  type Finding,
  FindingHeading,
} from '../../../profile/findings/findings.ts';
import { CHANNEL_FORMATS, Channel } from '../../../profile/findings/notifications.ts';
import { ServiceName } from './storage-schema.ts';

export const FindingsQuery = Type.Object({
  service: Type.Optional(Type.String({ pattern: '^[^\\u0000]*$', description: 'Keep only those of this service.' })),
  kind: Type.Optional(Type.Enum(FINDING_KINDS, { description: 'Keep only those of this kind.' })),
  state: Type.Optional(Type.Enum(FINDING_STATES, { description: 'An open one has neither ended nor been muted.' })),
  from: Type.Optional(Type.String({ description: 'Keep those found since. Default: all that are kept.' })),
  to: Type.Optional(Type.String({ description: 'Keep those found before.' })),
  limit: Type.Integer({ minimum: 1, maximum: 1000, default: 100 }),
});
export type FindingsQuery = Static<typeof FindingsQuery>;

const kinds = FINDING_DETAILS.map(({ properties }) => Type.Object({ ...FindingHeading.properties, ...properties }));

export const FindingsAnswer = Type.Object({
  findingCount: Type.Number({ description: 'Findings before the limit.' }),
  findings: Type.Array(Type.Unsafe<Finding>(Type.Union(kinds)), { description: 'Newest first.' }),
});
export type FindingsAnswer = Static<typeof FindingsAnswer>;

export const FindingId = Type.Object({
  ...ServiceName.properties,
  id: Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER }),
});
export type FindingId = Static<typeof FindingId>;

export const MuteDraft = Type.Object({
  for: Type.Optional(Type.String({ description: 'How long, such as `8h`, up to `90d`. Default: `7d`.' })),
});

export const ChannelName = Type.Object({ name: Type.String({ pattern: '^[^\\x00]+$', maxLength: 200 }) });

export const ChannelDraft = Type.Object({
  format: Type.Enum(CHANNEL_FORMATS),
  url: Type.Optional(Type.String({ maxLength: 4096, description: 'A secret. Leave it out to keep the stored one.' })),
  authorization: Type.Optional(
    Type.String({
      maxLength: 4096,
      description:
        'The Authorization header, a secret. Left out, it is kept unless `url` is given. Empty, it is removed.',
    }),
  ),
  services: Type.Optional(
    Type.Array(Type.String({ pattern: '^[^\\x00]+$', maxLength: 1024 }), {
      maxItems: 1000,
      description: 'Names, in which `*` stands for any text. Default: all.',
    }),
  ),
  kinds: Type.Optional(Type.Array(Type.Enum(FINDING_KINDS), { maxItems: 100, description: 'Default: all.' })),
});
export type ChannelDraft = Static<typeof ChannelDraft>;

export const ChannelList = Type.Object({ channels: Type.Array(Channel) });
export type ChannelList = Static<typeof ChannelList>;

export const TestAnswer = Type.Object({
  isDelivered: Type.Boolean(),
  failure: Type.Optional(Type.String({ description: "Why not, with the start of the reply's body." })),
});
export type TestAnswer = Static<typeof TestAnswer>;
