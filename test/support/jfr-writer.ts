/** Writes small JFR chunks, for cases that no recorder produces on demand. */

export interface MadeUpEvent {
  type: string;
  /** Seconds into the chunk. */
  at?: number;
  /** It is virtual if its name starts so. */
  thread?: string;
  /** Leaf first, as `holder method` or `holder method descriptor`. */
  frames?: string[];
  truncated?: boolean;
  /** Further fields. A string is a class if its field's name ends in `Class`, and a thread if that is `thread`. */
  fields?: Record<string, number | bigint | string>;
}

export interface MadeUpChunk {
  startMs: number;
  seconds: number;
  events: MadeUpEvent[];
  /** Each is an event type, a setting's name, its value, and the second from which it holds. */
  settings?: [string, string, string, number?][];
  /** The id of the first type, and the key of the first constant. */
  firstId?: number;
  firstKey?: bigint;
  /** Fields of further types, by type, as `name:type`. */
  types?: Record<string, string[]>;
}

const TICKS_A_SECOND = 2_000_000_000;
const START_TICKS = 7 * TICKS_A_SECOND;
/** A `*` marks a pooled field. */
const TYPES: Record<string, string[]> = {
  long: [],
  float: [],
  boolean: [],
  'java.lang.String': [],
  Symbol: ['string:java.lang.String'],
  Class: ['name:*Symbol'],
  Thread: ['javaName:java.lang.String', 'virtual:boolean'],
  Method: ['type:*Class', 'name:*Symbol', 'descriptor:*Symbol'],
  Frame: ['lineNumber:long', 'method:*Method'],
  Trace: ['truncated:boolean', 'frames:Frame[]'],
};

function typeOfField(eventType: string, name: string, value: unknown): string {
  if (typeof value !== 'string') return eventType === 'jdk.CPULoad' ? 'float' : 'long';
  if (name === 'thread') return '*Thread';
  return name.endsWith('Class') ? '*Class' : 'java.lang.String';
}

function varint(value: number | bigint): number[] {
  const bytes: number[] = [];
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest > 127n && bytes.length < 8; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

/** In the JVM's modified UTF-8, which encodes each UTF-16 unit by itself. */
function text(value: string): number[] {
  const bytes = value.split('').flatMap((character) => {
    const unit = character.charCodeAt(0);
    if (unit > 0 && unit < 0x80) return unit;
    const last = 0x80 | (unit & 63);
    return unit < 0x800 ? [0xc0 | (unit >> 6), last] : [0xe0 | (unit >> 12), 0x80 | ((unit >> 6) & 63), last];
  });
  return [3, ...varint(bytes.length), ...bytes];
}

/** With its size padded to four bytes, as the JDK writes it. */
function event(body: number[]): number[] {
  return [0, 7, 14, 21].map((shift) => (((body.length + 4) >> shift) & 127) | (shift < 21 ? 128 : 0)).concat(body);
}

function metadata(types: Record<string, string[]>, idOf: (type: string) => number): number[] {
  const strings: string[] = [];
  const index = (value: string): number[] =>
    varint(strings.includes(value) ? strings.indexOf(value) : strings.push(value) - 1);
  const element = (name: string, attributes: Record<string, unknown>, children: number[][] = []): number[] => {
    const pairs = Object.entries(attributes).filter(([, value]) => value !== undefined);
    const encoded = pairs.flatMap(([key, value]) => [...index(key), ...index(String(value))]);
    return [...index(name), pairs.length, ...encoded, ...varint(children.length), ...children.flat()];
  };
  const field = (declaration: string): number[] => {
    const [, name, pooled, type, array] = /^(\w+):(\*)?([\w.]+)(\[\])?$/.exec(declaration) ?? [];
    return element('field', { name, class: idOf(type), constantPool: pooled && true, dimension: array && 1 });
  };
  const classes = Object.entries(types).map(([name, fields]) =>
    element('class', { name, id: idOf(name) }, fields.map(field)),
  );
  const root = element('root', {}, [element('metadata', {}, classes)]);
  return event([0, 0, 0, 0, ...varint(strings.length), ...strings.flatMap(text), ...root]);
}

export function jfrChunk({
  startMs,
  seconds,
  settings = [],
  firstId = 20,
  firstKey = 1n,
  ...chunk
}: MadeUpChunk): Buffer {
  const types = { ...TYPES, ...chunk.types };
  const declare = ({ type, fields = {} }: MadeUpEvent): void => {
    const own = Object.entries(fields).map(([name, value]) => `${name}:${typeOfField(type, name, value)}`);
    types[type] ??= ['startTime:long', ...own, 'stackTrace:*Trace', 'eventThread:*Thread'];
  };
  const idOf = (type: string): number => firstId + Object.keys(types).indexOf(type);
  chunk.events.forEach(declare);
  const stated = settings.map(([owner, name, value, at]) => ({
    type: owner.startsWith('com.oracle.') ? 'com.oracle.jdk.ActiveSetting' : 'jdk.ActiveSetting',
    at,
    fields: { id: idOf(owner), name, value },
  }));
  stated.forEach(declare);

  const pools = new Map<string, string[]>();
  const key = (type: string, bytes: number[]): number[] => {
    const pool = pools.get(type) ?? [];
    pools.set(type, pool);
    if (!pool.includes(bytes.join())) pool.push(bytes.join());
    return varint(firstKey + BigInt(pool.indexOf(bytes.join())));
  };
  const symbol = (value: string): number[] => key('Symbol', text(value));
  const frame = (written: string, line: number): number[] => {
    const [holder, name, descriptor = '()V'] = written.split(' ');
    return [
      ...varint(line),
      ...key('Method', [...key('Class', symbol(holder)), ...symbol(name), ...symbol(descriptor)]),
    ];
  };
  const threadKey = (name: string): number[] => key('Thread', [...text(name), Number(name.startsWith('virtual'))]);
  const field = (fieldType: string, value: number | bigint | string): number[] => {
    if (fieldType === 'float') return [...new Uint8Array(Float32Array.of(Number(value)).buffer)].reverse();
    if (typeof value !== 'string') return varint(value);
    if (fieldType === '*Thread') return threadKey(value);
    return fieldType === '*Class' ? key('Class', symbol(value)) : text(value);
  };
  const events = [...chunk.events, ...stated].flatMap(
    ({ type, at = 0, thread, frames, truncated, fields = {} }: MadeUpEvent) =>
      event([
        ...varint(idOf(type)),
        ...varint(START_TICKS + Math.round(at * TICKS_A_SECOND)),
        ...Object.entries(fields).flatMap(([name, value]) => field(typeOfField(type, name, value), value)),
        ...(frames
          ? key('Trace', [Number(truncated === true), ...varint(frames.length), ...frames.flatMap(frame)])
          : [0]),
        ...(thread ? threadKey(thread) : [0]),
      ]),
  );
  const constants = [...pools].flatMap(([type, pool]) => [
    ...[...varint(idOf(type)), ...varint(pool.length)],
    ...pool.flatMap((bytes, index) => [...varint(firstKey + BigInt(index)), ...bytes.split(',').map(Number)]),
  ]);
  const checkpoint = event([1, 0, 0, 0, 1, pools.size, ...constants]);
  const bytes = Buffer.concat([
    Buffer.alloc(68),
    ...[events, checkpoint, metadata(types, idOf)].map((part) => Buffer.from(part)),
  ]);
  bytes.write('FLR\0\0\x02\0\x01', 'latin1');
  const checkpointAt = 68 + events.length;
  const header = [bytes.length, checkpointAt, checkpointAt + checkpoint.length, BigInt(startMs) * 1_000_000n];
  for (const [index, value] of [...header, seconds * 1e9, START_TICKS, TICKS_A_SECOND].entries())
    bytes.writeBigInt64BE(BigInt(value), 8 + 8 * index);
  bytes[67] = 1;
  return bytes;
}

/** A chunk as a killed JVM leaves it: sound up to its last flush, and then events whose constants were never written. */
export function unfinished(chunk: Buffer): Buffer {
  return Buffer.concat([chunk, Buffer.alloc(99, 7)]).fill(3, 64, 65);
}
