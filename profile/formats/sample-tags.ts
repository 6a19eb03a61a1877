import { TagColumnBuilder } from '../batch.ts';
import { storable } from '../builder.ts';
import type { Labels } from '../labels.ts';
import {
  AGE_TAG,
  ENDPOINT_TAG,
  LABEL_TAGS,
  labelTag,
  MAX_TAG_LENGTH,
  ROOT_SPAN_TAG,
  SPAN_TAG,
  storedId,
  type TagColumn,
  THREAD_STATE_TAG,
  TRACE_TAG,
} from '../tags.ts';

type SampleLabels = ReadonlyMap<string, string | number>;

/** Other tools' names for an id, best first. Pyroscope calls a span's id its profile id. */
const ID_LABELS = [
  { tag: TRACE_TAG, names: ['trace_id', 'trace.id', 'traceId'] },
  { tag: SPAN_TAG, names: ['span_id', 'span.id', 'spanId', 'profile_id'] },
  { tag: ROOT_SPAN_TAG, names: ['root_span_id'] },
];
const THREAD_STATES = ['running', 'runnable', 'lock', 'io', 'sleep', 'idle'];
/** The query of a URL or a path, as in the name of a span. */
export const URL_QUERY = /\?[\w.%[\]-]{1,100}=.*/s;
/** As in `GET /cart/{id}`, `/cart`, or gRPC's `shop.Cart/Add`. */
const ROUTE = /^(?:(?:[A-Z]{3,10} )?\/[^\s?#]*|[\w.]+\/\w+)$/;
/** A part of a path that names one thing: a number, a UUID or hash, or an address. */
const ID_IN_PATH = /\/(?:\d+|(?=[\da-f-]*\d)[\da-f-]{12,}|[^/]*@[^/]*)(?:\/|$)/i;
/** In one file. Each may be an entry of its own. */
export const MAX_SAMPLES_WITH_IDS = 500_000;

function routeOf(text: (name: string) => string): string {
  const spanName = text('span_name');
  if (spanName.length <= MAX_TAG_LENGTH && ROUTE.test(spanName) && !ID_IN_PATH.test(spanName)) return spanName;
  const route = text('http.route');
  return route && `${text('http.request.method') || text('http.method')} ${route}`.trim();
}

/** The tags that a sample of some type has, by its labels in a file of ours or of another tool. */
export function tagsOfLabels(labels: SampleLabels, type = ''): Labels {
  const text = (name: string): string => {
    const value = labels.get(name);
    return typeof value === 'string' ? value : '';
  };
  const tags: Labels = {};
  for (const { tag, names } of ID_LABELS) {
    const id = names.map((name) => storedId(tag, text(name))).find(Boolean);
    if (id) tags[tag.name] = id;
  }
  const lasting = {
    ...Object.fromEntries(LABEL_TAGS.flatMap(({ name, kind }) => (kind ? [[name, text(name)]] : []))),
    [ENDPOINT_TAG.name]: text(ENDPOINT_TAG.name) || routeOf(text),
    // Elsewhere, labels of these names may mean anything.
    [THREAD_STATE_TAG.name]: THREAD_STATES.find((state) => state === text(THREAD_STATE_TAG.name)),
    [AGE_TAG.name]: type === 'live' && text(AGE_TAG.name),
  };
  for (const [name, value] of Object.entries(lasting)) {
    const kept = value && storable(value, MAX_TAG_LENGTH).replace(URL_QUERY, '').trim();
    if (kept) tags[name] = kept;
  }
  return tags;
}

/** Numbers the sets of tags of one file's samples. The empty set is 0. */
export class SampleTagSets {
  readonly sets: Labels[] = [{}];
  private readonly numbers = new Map([['{}', 0]]);
  private samplesWithIds = 0;

  get warnings(): string[] {
    const most = MAX_SAMPLES_WITH_IDS.toLocaleString('en');
    return this.samplesWithIds > MAX_SAMPLES_WITH_IDS
      ? [`Only the first ${most} samples with trace or span ids kept them. Import the file in parts.`]
      : [];
  }

  /** Call it once for each sample. */
  numberOf(given: Labels): number {
    const isId = (name: string): boolean => labelTag(name)?.idBytes !== undefined;
    const isPastLimit = Object.keys(given).some(isId) && ++this.samplesWithIds > MAX_SAMPLES_WITH_IDS;
    const tags = isPastLimit ? Object.fromEntries(Object.entries(given).filter(([name]) => !isId(name))) : given;
    const key = JSON.stringify(tags);
    const number = this.numbers.get(key) ?? this.sets.push(tags) - 1;
    this.numbers.set(key, number);
    return number;
  }
}

/** Takes the number of each entry's set. */
export function tagColumnsOf(sets: Labels[], ofEntries: ArrayLike<number>): TagColumn[] {
  return LABEL_TAGS.map((tag) => {
    const column = new TagColumnBuilder(tag, ofEntries.length);
    for (let i = 0; i < ofEntries.length; i++) column.places[i] = column.placeOf(sets[ofEntries[i]][tag.name]);
    return column;
  });
}
