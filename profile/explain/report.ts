// An explanation as people and the API get it.
import { type Static, Type } from 'typebox';
import type { Pair } from '../compare/traffic.ts';
import { INSTANCE_LABEL } from '../labels.ts';
import { sum } from '../model.ts';
import type { Narrowing } from '../narrowing.ts';
import { formatMatcher, type WrittenMatcher } from '../selector-syntax.ts';
import { ENDPOINT_TAG, labelTag, THREAD_STATE_TAG } from '../tags.ts';
import type { TimeRange } from '../time.ts';
import { CAUSE_KINDS, type Cause, type Explanation } from './causes.ts';
import { BASE, type Measure, QUERY } from './ledger.ts';
import { amount, type Extent, sentenceOf } from './sentences.ts';

const MOST_LISTED = 20;
const optionalText = (description: string) => Type.Optional(Type.String({ description }));
const Kind = Type.Enum(CAUSE_KINDS);
const SIZE = 'What it adds to the average request of the range or, with no requests, to one second of a JVM.';

const ReportedCause = Type.Object({
  kind: Kind,
  function: optionalText(
    "The deepest function of the service's own code that holds the change. For `gc`, what allocates more.",
  ),
  sentence: Type.String(),
  nanos: Type.Number({ description: `${SIZE} It includes its effects.` }),
  caller: optionalText('The own function through which the change reaches `function`, if there is one such.'),
  holder: optionalText('Of a lock: the deepest own function that its holder was in.'),
  holderCaller: optionalText('The own function that called `holder`.'),
  endpoints: Type.Array(Type.String(), { description: `Those that hold most of it, up to ${MOST_LISTED}.` }),
  jvms: Type.Optional(
    Type.Object(
      { count: Type.Number(), of: Type.Number(), names: Type.Array(Type.String()) },
      { description: `The pods, or else JVMs, that show it, if that can be told. Up to ${MOST_LISTED} are named.` },
    ),
  ),
  sinceMs: Type.Number({ description: "When it began, or the range's start if it was there by then." }),
  untilMs: Type.Optional(Type.Number({ description: 'Present if it ended within the range.' })),
  effects: Type.Array(Type.Object({ kind: Kind, nanos: Type.Number() }), {
    description: 'What it brought about, such as a queue behind it. These are not listed as causes.',
  }),
  link: Type.String({ description: 'The path of its evidence in the dashboard.' }),
});
export type ReportedCause = Static<typeof ReportedCause>;

export const Report = Type.Object({
  verdict: Type.Enum(['explained', 'unexplained', 'unchanged', 'unknown'], {
    description: '`unexplained`: requests are slower, and no cause was found. `unknown`: there is too little data.',
  }),
  summary: Type.String(),
  causes: Type.Array(ReportedCause, { description: 'Largest first. Empty if nothing changed beyond noise.' }),
  change: Type.Optional(
    Type.Object({
      per: Type.Enum(['request', 'second'], {
        description: 'The mean duration of a request, or the CPU of a JVM in a second.',
      }),
      baseNanos: Type.Number(),
      nanos: Type.Number(),
      unexplainedNanos: Type.Number({ description: 'The part of a rise that no cause accounts for, noise included.' }),
    }),
  ),
});
export type Report = Static<typeof Report>;

export const UNJUDGED: Omit<Report, 'summary'> = { verdict: 'unknown', causes: [] };

/** One side of a question. */
export interface Asked {
  matchers: WrittenMatcher[];
  range: TimeRange;
  memberCount: number;
}

export function selectorOf({ matchers }: Pick<Asked, 'matchers'>, type = 'cpu'): string {
  return `${type}{${[...new Set(matchers.map(formatMatcher))].join(', ')}}`;
}

const STATES: Partial<Record<Measure, string>> = { wait: 'io|sleep', lock: 'lock', queue: 'lock', handoff: 'lock' };

/** The profile that shows a cause. */
function evidenceQuery({ change, code, holder }: Cause, { matchers }: Asked, hasWall: boolean): string {
  const { measure } = code ?? change;
  const onLabels = matchers.filter(({ label }) => !labelTag(label));
  if (holder) return selectorOf({ matchers: onLabels }, 'lock_holder');
  const state = hasWall ? STATES[measure] : undefined;
  const tags = [
    code?.endpoints.length === 1 && { label: ENDPOINT_TAG.name, operator: '=', value: code.endpoints[0] },
    state && { label: THREAD_STATE_TAG.name, operator: '=~', value: state },
  ].flatMap((matcher) => (matcher ? { ...matcher, text: '' } : []));
  const type = state ? 'wall' : ['alloc', 'exceptions', 'lock'].includes(measure) ? measure : 'cpu';
  return selectorOf({ matchers: [...onLabels, ...tags] }, type);
}

/** Its range starts earlier, so that the timeline shows the step. */
function linkOf(cause: Cause, q: string, { range }: Asked, { members }: Extent, narrowing: Narrowing): string {
  const name = cause.holder ? undefined : cause.code?.function;
  const isOfRequests = cause.change.measure === 'requests' || cause.change.measure === 'unseen';
  const { pool, hide, focus, ownPackages } = narrowing;
  const split = members && members.count < members.of && (members.arePods ? 'pod' : INSTANCE_LABEL);
  const from = String(Math.max(0, 2 * range.fromMs - range.toMs));
  const parameters = { q, from, to: String(range.toMs), name, split, pool, hide, focus, ownPackages };
  const given = Object.entries(parameters).filter((entry): entry is [string, string] => !!entry[1]);
  return `${name ? '/function' : isOfRequests ? '/endpoints' : '/explore'}?${new URLSearchParams(given)}`;
}

function extentOf({ change }: Cause, { judge }: Explanation, { range, memberCount }: Asked): Extent {
  const { moments, jvms } = judge.ledger;
  const firstMs = moments.reduce(
    (least, { side, startMs }) => (side === QUERY ? Math.min(least, startMs) : least),
    range.toMs,
  );
  const shown = change.jvms?.map((jvm) => jvms[jvm]);
  const members = shown && {
    count: Math.round((memberCount * sum(shown.map(({ scale }) => scale))) / sum(jvms.map(({ scale }) => scale))),
    of: memberCount,
    names: shown
      .map(({ name }) => name)
      .sort()
      .slice(0, MOST_LISTED),
    arePods: shown.every(({ isPod }) => isPod),
    isEstimate: shown.some(({ scale }) => scale > 1),
  };
  const { sinceMs, untilMs } = change;
  return { members, sinceMs: sinceMs ?? firstMs, untilMs, isFromStart: sinceMs === undefined };
}

function changeOf({ judge, endpoints, causes }: Explanation, exposure: number): Report['change'] {
  const { isCounted, seconds, ledger } = judge;
  const { sites, totals } = ledger.column('latency');
  const [baseNanos, nanos] = ([BASE, QUERY] as const).map((side) =>
    isCounted
      ? sum(totals[side].filter((_, place) => endpoints.includes(sites[place].endpoint))) /
        judge.requestsOf(side, endpoints)
      : (judge.total('cpu', side) + judge.total('gc_cpu', side)) / seconds[side],
  );
  if (!Number.isFinite(baseNanos + nanos)) return undefined;
  const explained = sum(causes.map((cause) => (isCounted ? cause.nanos : cause.cpuNanos))) / exposure;
  return {
    per: isCounted ? 'request' : 'second',
    baseNanos: Math.round(baseNanos),
    nanos: Math.round(nanos),
    unexplainedNanos: Math.round(Math.max(0, nanos - baseNanos - explained)),
  };
}

function summaryOf(verdict: Report['verdict'], change: Report['change']): string {
  if (verdict === 'unknown')
    return 'It cannot tell: too few of these requests were counted. Check the endpoint, or choose longer ranges.';
  if (!change) return verdict === 'unchanged' ? 'Nothing changed beyond noise.' : 'One side has no request that ended.';
  const { per, baseNanos, nanos, unexplainedNanos } = change;
  const size = (value: number): string => (per === 'request' ? amount(value) : `${amount(value / 1e9, 'count')} cores`);
  const figures = `${per === 'request' ? 'The average request takes' : 'Each JVM uses'} ${size(nanos)}, against ${size(baseNanos)} in the base.`;
  if (verdict === 'unexplained') return `${figures} No cause was found for that.`;
  if (verdict === 'unchanged') {
    const advice = nanos > 1.25 * baseNanos ? ' If there was a short spike, select just that.' : '';
    return `${nanos < 0.8 * baseNanos ? 'Nothing got worse' : 'Nothing changed'} beyond noise. ${figures}${advice}`;
  }
  if (nanos <= 1.05 * baseNanos) return figures;
  const percent = Math.round((100 * unexplainedNanos) / (nanos - baseNanos));
  if (percent === 0) return `${figures} All of that rise is explained.`;
  return `${figures} Of that rise, ${size(unexplainedNanos)} (${percent}%) is unexplained.`;
}

export function describe(
  explanation: Explanation,
  sides: Pair<Asked>,
  hasWall: boolean,
  narrowing: Narrowing = {},
): Report {
  const { judge, rises, endpoints } = explanation;
  const exposure = judge.isCounted ? judge.requestsOf(QUERY, endpoints) || 1 : judge.seconds[QUERY];
  const size = (nanos: number): string =>
    judge.isCounted ? amount(nanos / exposure) : `${amount(nanos / exposure / 1e9, 'count')} threads`;
  const causes = explanation.causes.map((cause): ReportedCause => {
    const { kind, code, holder, holderCaller, change } = cause;
    const extent = extentOf(cause, explanation, sides[QUERY]);
    const { members } = extent;
    return {
      kind,
      function: code?.function,
      sentence: sentenceOf(cause, judge, extent, size),
      nanos: Math.round(cause.nanos / exposure),
      caller: code?.caller,
      holder,
      holderCaller,
      endpoints: (code ?? change).endpoints.slice(0, MOST_LISTED),
      jvms: members && { count: members.count, of: members.of, names: members.names },
      sinceMs: Math.round(extent.sinceMs),
      untilMs: extent.untilMs && Math.round(extent.untilMs),
      effects: cause.effects.map((effect) => ({ kind: effect.kind, nanos: Math.round(effect.nanos / exposure) })),
      link: linkOf(cause, evidenceQuery(cause, sides[QUERY], hasWall), sides[QUERY], extent, narrowing),
    };
  });
  const isJudged = !judge.isCounted || endpoints.some((endpoint) => judge.isCompared(endpoint));
  const verdict = causes.length > 0 ? 'explained' : !isJudged ? 'unknown' : rises.latency ? 'unexplained' : 'unchanged';
  const change = changeOf(explanation, exposure);
  return { verdict, summary: summaryOf(verdict, change), causes, change };
}
