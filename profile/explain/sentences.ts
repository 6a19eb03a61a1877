// A cause in plain words.
import { classStart, isJava } from '../packages.ts';
import { formatTime } from '../time.ts';
import { multipleFor, scaleOf } from '../units.ts';
import type { Cause, Effect } from './causes.ts';
import { QUERY } from './ledger.ts';
import type { CodeChange } from './search.ts';
import type { Change, Judge } from './site-judge.ts';

const MOST_NAMED = 3;
const digits = new Intl.NumberFormat('en', {
  maximumSignificantDigits: 2,
  roundingPriority: 'morePrecision',
  maximumFractionDigits: 0,
});

export function amount(value: number, unit = 'nanoseconds'): string {
  const [size, symbol] = multipleFor(value, scaleOf(unit) ?? [[1, '']]);
  return `${digits.format(value / size)} ${symbol}`.trim();
}

const count = (value: number): string => digits.format(value);
const threads = (nanosASecond: number): string => count(nanosASecond / 1e9);
const percent = (nanosASecond: number): string => `${count(Math.round(nanosASecond / 1e6) / 10)}%`;
const short = (name: string): string => (isJava(name, 'unknown') ? name.slice(classStart(name)) : name);

function listed(names: string[], plural: string): string {
  if (names.length > MOST_NAMED)
    return `${names.slice(0, MOST_NAMED - 1).join(', ')} and ${names.length - MOST_NAMED + 1} other ${plural}`;
  return names.length > 1 ? `${names.slice(0, -1).join(', ')} and ${names.at(-1)}` : names[0];
}

function place({ function: name, caller, isShared, call, measure }: CodeChange): string {
  const inner = measure === 'exceptions' ? undefined : call;
  if (!name) return `outside the service's own code${inner ? ` (in ${inner})` : ''}`;
  const details = [inner && `calling ${short(inner)}`, caller && isShared && `called from ${short(caller)}`].filter(
    Boolean,
  );
  return `in ${short(name)}${details.length > 0 ? ` (${details.join(', ')})` : ''}`;
}

/** "GET /cart waits", or "GET /cart and GET /search wait". */
function subject({ endpoints }: Change, verb: string): string {
  return `${listed(endpoints, 'endpoints')} ${verb}${endpoints.length > 1 ? '' : 's'}`;
}

const WAITED_FOR: Partial<Record<Change['measure'], string>> = { lock: ' for a lock', handoff: ' for another thread' };

function ofCode(code: CodeChange, judge: Judge): string {
  const { measure, endpoints, before, after } = code;
  const more = after - before;
  const isEach = endpoints.length > 0;
  const who = judge.isCounted ? 'Work outside requests' : 'Each JVM';
  if (measure === 'cpu') {
    return isEach
      ? `${subject(code, 'use')} ${amount(more)} more CPU for each request ${place(code)}`
      : `${who} uses ${threads(more)} cores more ${place(code)}`;
  }
  if (measure === 'exceptions') {
    const what = `${count(more)} more exceptions${code.call ? ` (${short(`${code.call}.x`).slice(0, -2)})` : ''}`;
    return `${isEach ? `${subject(code, 'create')} ${what} for each request` : `${who} creates ${what} a second`} ${place(code)}`;
  }
  if (measure === 'alloc') {
    const what = `${amount(more, 'bytes')} more`;
    return `${isEach ? `${subject(code, 'allocate')} ${what} for each request` : `${who.toLowerCase().replace('jvm', 'JVM')} allocates ${what} a second`} ${place(code)}`;
  }
  if (measure === 'unseen')
    return `${subject(code, 'wait')} ${amount(more)} more for each request, at a place that only the type wall would show`;
  const waitedFor = WAITED_FOR[measure] ?? '';
  if (!isEach) return `In each JVM, ${threads(more)} more threads wait${waitedFor} ${place(code)}`;
  if (judge.requestsOf(QUERY, endpoints) === 0) {
    const stuck = threads(code.added / judge.seconds[QUERY]);
    return `No request of ${listed(endpoints, 'endpoints')} has ended, and in each JVM ${stuck} threads wait${waitedFor} ${place(code)}`;
  }
  return `${subject(code, 'wait')} ${amount(more)} more for each request${waitedFor} ${place(code)}`;
}

function ofTraffic({ measure, endpoints: [endpoint], before, after }: Change): string {
  if (measure !== 'requests')
    return `Traffic rose: all code does more alike, and ${measure === 'cpu' ? 'uses' : 'allocates'} ${count(after / before)} times as much${measure === 'cpu' ? ' CPU' : ''}`;
  return `Traffic${endpoint ? ` for ${endpoint}` : ''} rose from ${count(before)} to ${count(after)} requests a second for each JVM`;
}

function ofSignal({ measure, before, after }: Change): string {
  if (measure === 'gc_pause')
    return `GC pauses stop the JVM for ${percent(after)} of the time, up from ${percent(before)}`;
  if (measure === 'gc_cpu') return `The collector uses ${threads(after)} cores, up from ${threads(before)}`;
  if (measure === 'throttled')
    return `The container is held at its CPU limit for ${percent(after)} of the time, up from ${percent(before)}`;
  return `On average ${threads(after)} threads wait for a processor, up from ${threads(before)}`;
}

export interface Extent {
  /** The pods or JVMs that show it, of all. */
  members?: { count: number; of: number; names: string[]; arePods: boolean; isEstimate: boolean };
  sinceMs: number;
  untilMs?: number;
  /** Whether it was there when the range began. */
  isFromStart: boolean;
}

function whereAndWhen({ members, sinceMs, untilMs, isFromStart }: Extent): string {
  let where = '';
  if (members && members.of > 1) {
    const noun = members.arePods ? 'pods' : 'JVMs';
    const names =
      members.arePods && !members.isEstimate && members.count <= MOST_NAMED ? ` (${members.names.join(', ')})` : '';
    const some = `${members.isEstimate ? 'about ' : ''}${count(members.count)} of ${count(members.of)} ${noun}${names}`;
    where = `, on ${members.count < members.of ? some : `all ${count(members.of)} ${noun}`}`;
  }
  const since = `${formatTime(sinceMs)}${isFromStart ? ' or earlier' : ''}`;
  return `${where}, ${untilMs ? `from ${since} to ${formatTime(untilMs)}` : `since ${since}`}`;
}

function effectName({ kind, change }: Effect, isNamed: boolean): string {
  if (kind === 'starved') return 'waiting for a processor';
  if (kind === 'gc') return 'GC';
  const where = isNamed && 'cells' in change && change.function ? ` in ${short(change.function)}` : '';
  if (change.measure === 'wait' || change.measure === 'unseen') return `waiting${where}`;
  return kind === 'cpu' ? `CPU${where}` : `${kind === 'lock' ? 'waiting for a lock' : 'queueing'}${where}`;
}

/** `size` words a time that is added up over the query. */
export function sentenceOf(cause: Cause, judge: Judge, extent: Extent, size: (nanos: number) => string): string {
  const { kind, change, code, holder, holderCaller, effects } = cause;
  const isSignal = kind === 'gc' || kind === 'starved';
  const what = kind === 'traffic' ? ofTraffic(change) : isSignal || !code ? ofSignal(change) : ofCode(code, judge);
  const sentences = [`${what}${whereAndWhen(extent)}.`];
  if (kind === 'gc' && code) sentences.push(`The reason is that ${ofCode(code, judge)}.`);
  if (holder)
    sentences.push(`Its holder is in ${short(holder)}${holderCaller ? `, called from ${short(holderCaller)}` : ''}.`);
  const parts = effects
    .filter(({ nanos }) => nanos >= cause.nanos / 20 && nanos > 0)
    .map((effect) => `${size(effect.nanos)} of ${effectName(effect, kind !== 'traffic')}`);
  const each = judge.isCounted ? ' to the average request' : '';
  if (parts.length > 0)
    sentences.push(`With it come ${listed(parts, 'effects')}${judge.isCounted ? ' in the average request' : ''}.`);
  else if (isSignal && each && cause.nanos > 0) sentences.push(`That adds ${size(cause.nanos)}${each}.`);
  return sentences.join(' ');
}
