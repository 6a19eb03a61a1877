import { type Static, Type } from 'typebox';
import { VERSION_LABEL } from '../labels.ts';
import { readQuery } from '../selector-syntax.ts';

const text = Type.String();

/** What every kind says. Findings are stored as these objects, so a kind only ever gains optional fields. */
const common = {
  type: Type.String({ description: 'The profile type that it concerns.' }),
  sentence: text,
  culprit: Type.String({ description: 'The function to look at first.' }),
  effects: Type.Optional(
    Type.Array(Type.Object({ name: Type.String({ description: 'A profile type or a signal.' }), sentence: text }), {
      description: "What rose in this incident. The finding's own sentence may tell of one of them.",
    }),
  ),
};

const rise = {
  ...common,
  culprit: Type.String({ description: 'The function where the largest rise starts. Empty if none is to blame.' }),
  signal: Type.Optional(Type.String({ description: 'The signal that it concerns, if it is about no function.' })),
  endpoint: Type.Optional(Type.String({ description: 'The endpoint that holds most of it, if one does.' })),
  change: Type.Number({ description: "That rise, as a share of the base's total." }),
  comparison: Type.Object(
    { query: text, from: text, to: text, base: text, baseFrom: text, baseTo: text },
    { description: 'Parameters for `/api/v1/diff`.' },
  ),
};

const level = Type.Object({
  value: Type.Number({ description: "The culprit's weight, or the signal, for each JVM and second." }),
  load: Type.Number({ description: 'The CPU time of other code, likewise. It stands in for traffic.' }),
});

const shift = {
  ...rise,
  env: text,
  sinceMs: Type.Number({ description: 'The minute in which it began.' }),
  before: level,
  after: level,
};

/** One that was found by the checks for shifts has their levels, by which it ends. */
const release = { ...rise, env: Type.Optional(text), before: Type.Optional(level), after: Type.Optional(level) };

const deadlock = {
  ...common,
  culprit: Type.String({ description: "The deepest function of the service's own code in the first stack." }),
  instance: text,
  atMs: Type.Number({ description: 'When the agent reported it, some 10 s after it began.' }),
  threads: Type.Array(
    Type.Object({
      pool: Type.String({ description: 'The name of the thread, as that of its pool.' }),
      count: Type.Number({ description: 'Threads of that pool with this very stack.' }),
      lockClass: Type.String({ description: 'The class of the lock that it waits for; empty if unknown.' }),
      culprit: text,
      line: Type.Number({ description: 'The line in its culprit, or 0.' }),
      frames: Type.Array(Type.Object({ name: text, file: text, line: Type.Number() }), { description: 'Leaf first.' }),
      omittedFrames: Type.Number(),
    }),
    { description: 'Each waits for a lock that another holds.' },
  ),
  evidence: Type.Object({ query: text, from: text, to: text }, { description: 'Parameters for `/api/v1/flamegraph`.' }),
};

const leak = {
  ...common,
  culprit: Type.String({
    description: "The deepest function of the service's own code where the objects are allocated.",
  }),
  instance: Type.String({ description: 'The first JVM in which it was found.' }),
  bytesPerSecond: Type.Number(),
  heldBytes: Type.Number(),
  limitBytes: Type.Optional(Type.Number({ description: "The heap's limit, if the JVM's signals give it." })),
  timeLeftMs: Type.Optional(Type.Number({ description: 'Until the heap reaches that, from the end of the evidence.' })),
  evidence: Type.Object({ query: text, from: text, to: text }, { description: 'Parameters for `/api/v1/growth`.' }),
};

/** What the worker reports unasked. Each kind has a detector in `services/worker/findings/`. */
export const FINDING_DETAILS = [
  Type.Object({ kind: Type.Literal('release', { description: 'A release that costs more.' }), ...release }),
  Type.Object({ kind: Type.Literal('outlier', { description: 'A JVM unlike its peers.' }), ...rise }),
  Type.Object({ kind: Type.Literal('shift', { description: 'A lasting rise with no release.' }), ...shift }),
  Type.Object({ kind: Type.Literal('deadlock', { description: 'Threads that block each other.' }), ...deadlock }),
  Type.Object({ kind: Type.Literal('leak', { description: 'Objects that keep piling up.' }), ...leak }),
] as const;

export type FindingDetail = Static<(typeof FINDING_DETAILS)[number]>;
export type FindingKind = FindingDetail['kind'];
export type DetailOf<Kind extends FindingKind> = Extract<FindingDetail, { kind: Kind }>;
export const FINDING_KINDS = FINDING_DETAILS.map(({ properties }) => properties.kind.const);

export const FindingHeading = Type.Object({
  id: Type.Number(),
  service: text,
  foundMs: Type.Number(),
  endedMs: Type.Optional(Type.Number({ description: 'When it was seen to be over.' })),
  mutedUntilMs: Type.Optional(Type.Number({ description: 'Present while it is muted.' })),
  mutedBy: Type.Optional(Type.String({ description: 'The name of the token that muted it.' })),
  title: Type.String({ description: 'Its kind, in words.' }),
  link: Type.String({ description: 'The path of its evidence in the dashboard.' }),
  explainLink: Type.Optional(Type.String({ description: 'The path of the causes, where it compares two sides.' })),
});
export type FindingHeading = Static<typeof FindingHeading>;
export type Finding = FindingDetail & FindingHeading;

/** An open finding has neither ended nor been muted. */
export const FINDING_STATES = ['open', 'muted', 'ended'] as const;
export type FindingState = (typeof FINDING_STATES)[number];

function linksOf({ comparison: { query, ...rest }, signal }: Pick<DetailOf<'release'>, 'comparison' | 'signal'>) {
  const sides = new URLSearchParams({ q: query, ...rest });
  const explainLink = `/explain?${sides}`;
  if (!signal) return { link: `/compare?${sides}`, explainLink };
  // Signals are drawn on the timeline, which is to show both sides.
  const matchers = readQuery(query).matchers.filter(({ label }) => label !== VERSION_LABEL);
  const q = `cpu{${matchers.map((matcher) => matcher.text).join(', ')}}`;
  return { link: `/explore?${new URLSearchParams({ q, from: rest.baseFrom, to: rest.to })}`, explainLink };
}

/** The effects that the finding's own sentence does not tell of. */
export function furtherEffects({ effects = [], sentence }: FindingDetail): NonNullable<FindingDetail['effects']> {
  return effects.filter((effect) => !sentence.includes(effect.sentence));
}

/** What people call the finding's kind, and the path of its evidence in the dashboard. */
export function presentationOf(detail: FindingDetail): Pick<FindingHeading, 'title' | 'link' | 'explainLink'> {
  switch (detail.kind) {
    case 'release':
      return { title: 'Release', ...linksOf(detail) };
    case 'shift':
      return { title: 'Shift', ...linksOf(detail) };
    case 'deadlock': {
      const { query, ...range } = detail.evidence;
      return { title: 'Deadlock', link: `/explore?${new URLSearchParams({ q: query, ...range, max: '1' })}` };
    }
    case 'leak': {
      const { query, ...range } = detail.evidence;
      return { title: 'Leak', link: `/memory?${new URLSearchParams({ q: query, ...range })}` };
    }
    case 'outlier':
      return { title: 'Odd JVM', ...linksOf(detail) };
  }
}
