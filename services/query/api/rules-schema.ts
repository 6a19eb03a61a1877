import { type Static, Type } from 'typebox';
import { SAMPLER_LIST } from '../../../profile/profile-types.ts';
import { number, text } from './agents-schema.ts';

export const MAX_NOTE_LENGTH = 500;
const Note = Type.Optional(Type.String({ maxLength: MAX_NOTE_LENGTH, description: 'Why; kept in the log.' }));
const Revision = Type.Integer({
  minimum: 1,
  maximum: Number.MAX_SAFE_INTEGER,
  description: "The rule's revision as you read it. If the rule has been saved since, the answer is 409.",
});

export const RuleDraft = Type.Object({
  selector: text('The JVMs to steer, such as `{service_name="checkout",env="prod"}`. `{}` is all of them.'),
  types: Type.Optional(
    Type.Array(Type.String(), {
      description: `All that they sample, out of ${SAMPLER_LIST.replaceAll('+', ', ')}. Or changes to that, each with a sign, such as \`["+wall", "-alloc"]\`.`,
    }),
  ),
  intervals: Type.Optional(
    Type.Record(Type.String(), Type.String(), { description: 'By type, such as `{"cpu": "20ms", "alloc": "1m"}`.' }),
  ),
  probes: Type.Optional(
    Type.Array(Type.String(), { description: 'Methods whose calls to count, such as `com.shop.Cart.*`.' }),
  ),
  expires: Type.Optional(
    text('A duration such as `30m`, a time, or `never`. Default: `15m` for a rule with probes, else `never`.'),
  ),
  note: Note,
});
export type RuleDraft = Static<typeof RuleDraft>;

export const RuleUpdate = Type.Object({
  ...RuleDraft.properties,
  revision: Type.Optional(Revision),
  moveToTop: Type.Optional(
    Type.Boolean({
      description: 'Whether it is to outrank all other rules. Default: yes, unless only its note is new.',
    }),
  ),
});
export type RuleUpdate = Static<typeof RuleUpdate>;

export const RuleRemoval = Type.Object({ revision: Type.Optional(Revision) });

/** For the routes that create something. */
export const Creation = Type.Object({
  requestKey: Type.Optional(
    Type.String({
      minLength: 8,
      maxLength: 128,
      pattern: '^[\\w-]+$',
      description: 'A random text, such as a UUID. A retry with the same key gets what the first request made.',
    }),
  ),
});

export const RuleId = Type.Object({ id: Type.Integer({ minimum: 1, maximum: 2 ** 31 - 1 }) });

const limit = (most: number, description: string): Type.TInteger =>
  Type.Integer({ minimum: 0, maximum: most, default: 200, description });
export const JvmLimit = Type.Object({ limit: limit(10_000, 'Most JVMs to list.') });
export const LogQuery = Type.Object({ limit: limit(10_000, 'Most entries.') });

/** Those that need attention first. */
export const STANDINGS = ['refused', 'cannot', 'unknown', 'pending', 'overridden', 'switched-off', 'applied'] as const;
export const Standing = Type.Enum(STANDINGS, {
  description:
    '`refused`: a part of the rule is not carried out. `cannot`: its daemon cannot write to its spool, or does not collect it. `unknown`: its daemon no longer reports. `pending`: it has not confirmed the latest change; in a preview, it would be sent the rule. `overridden`: later rules decide all that this one sets. `switched-off`: the rule waits until sampling is resumed.',
});
export type Standing = Static<typeof Standing>;

const reachFields = {
  jvmCount: number('Running JVMs with an agent that it picks.'),
  standings: Type.Array(Type.Object({ standing: Standing, jvms: Type.Number() }), {
    description: 'How many stand each way.',
  }),
};

export const SteeredJvm = Type.Object({
  service: Type.String(),
  instance: Type.String(),
  hostName: Type.String(),
  pid: Type.Number(),
  types: Type.Array(Type.String(), { description: 'What it samples now, if it says.' }),
  standing: Standing,
  reason: text('Why it stands so, or what later rules decide in its place; else empty.'),
});
export type SteeredJvm = Static<typeof SteeredJvm>;

export const Reach = Type.Object({
  ...reachFields,
  jvms: Type.Array(SteeredJvm, { description: 'Those that need attention first.' }),
  warnings: Type.Optional(
    Type.Array(Type.String(), { description: 'In a preview and after a save: the types that the rule turns off.' }),
  ),
});
export type Reach = Static<typeof Reach>;

const ruleFields = {
  id: Type.Number(),
  revision: number('Changes with each save.'),
  selector: Type.String(),
  types: Type.Array(Type.String()),
  intervals: Type.Record(Type.String(), Type.String()),
  probes: Type.Array(Type.String()),
  savedMs: Type.Number(),
  expiresMs: Type.Union([Type.Number(), Type.Null()], { description: 'Null if it holds for good.' }),
  note: Type.String(),
};
export const Rule = Type.Object({ ...ruleFields, ...reachFields });
export type Rule = Static<typeof Rule>;
export const RuleAnswer = Type.Object({ ...ruleFields, ...Reach.properties });
export type RuleAnswer = Static<typeof RuleAnswer>;

const stopFields = {
  service: text('A name, or `*` for every service.'),
  fromMs: number('When it was switched off.'),
  note: text('The notes of all who have stopped it.'),
  isKnown: Type.Boolean({
    description: 'False if no profile and no daemon has named this service: check its spelling.',
  }),
};

export const TypeOff = Type.Object({
  service: Type.String(),
  type: Type.String(),
  ruleId: Type.Union([Type.Number(), Type.Null()], { description: 'Null if the token may not see that rule.' }),
  jvms: number("The service's running JVMs whose types this rule decides."),
  serviceJvms: number('All its running JVMs.'),
});
export type TypeOff = Static<typeof TypeOff>;

export const RulesAnswer = Type.Object({
  nowMs: number("The server's clock."),
  rules: Type.Array(Rule, { description: 'The one that wins first.' }),
  stops: Type.Array(Type.Object({ ...stopFields, ...reachFields })),
  typesOff: Type.Array(TypeOff, { description: 'The types that rules leave out, by service.' }),
});
export type RulesAnswer = Static<typeof RulesAnswer>;

const Service = text("A service's name, or `*` for the whole fleet.");
export const SamplingSwitch = Type.Object({
  service: Service,
  sampling: Type.Enum(['on', 'off']),
  note: Note,
});
export type SamplingSwitch = Static<typeof SamplingSwitch>;
export const SamplingJvmsQuery = Type.Object({ service: Service, ...JvmLimit.properties });

export const SamplingAnswer = Type.Object({
  stops: Type.Array(Type.Object(stopFields), { description: "What is switched off, the whole fleet's stop first." }),
});
export type SamplingAnswer = Static<typeof SamplingAnswer>;

export const LogAnswer = Type.Object({
  entries: Type.Array(
    Type.Object({
      id: Type.Number(),
      atMs: Type.Number(),
      action: Type.Enum(['added', 'changed', 'removed', 'expired', 'stopped', 'resumed']),
      subject: text("The rule's id, or the service."),
      detail: text('The rule, in words.'),
      note: Type.String(),
      author: text("The token's name; empty for an expiry, and on a server without tokens."),
      address: text('Where the request came from; empty for an expiry.'),
    }),
    { description: 'Newest first.' },
  ),
  hasMore: Type.Boolean({ description: 'There are older entries than `limit` let through.' }),
});
export type LogAnswer = Static<typeof LogAnswer>;
