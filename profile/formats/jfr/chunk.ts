import { checkLimit, UserError } from '../../errors.ts';
import { type ChunkHeader, HEADER_BYTES } from './headers.ts';
import { JfrInput, type Key } from './input.ts';
import { type JfrType, readMetadata } from './metadata.ts';
import { Row, skipValue } from './values.ts';

const [METADATA, CHECKPOINT] = [0, 1];
/** In one chunk. */
const MAX_CONSTANTS = 4_000_000;
/** Bytes of constants that one file may have looked up. Recordings need about their own size. */
const MAX_LOOKED_UP_BYTES = 2 ** 30;
/** More than there are events to read. Setting a reader up may take a pass over the chunk. */
const MAX_READERS = 20;
/** Wrappers between a field and its text, as from a class to its symbol to a pooled string. */
const MAX_TEXT_HOPS = 4;
/** By these factors, and by this time at least, events outlast their chunk only if its rate of ticks is wrong. */
const [LEAST_OVERRUN, MOST_OVERRUN] = [1.1, 2];
const LEAST_OVERRUN_MS = 1000;

/** Where a value lies. */
export interface Place {
  type: JfrType;
  position: number;
}

/** A chunk's events of one type. They lie between `start` and `end`, among others. */
interface EventsOfType {
  typeId: number;
  hasStartTime: boolean;
  count: number;
  start: number;
  end: number;
}

/** Constants are shared, so a small file could otherwise ask for endless work. */
export class LookUpBudget {
  private bytes = 0;

  spend(bytes: number): void {
    this.bytes += bytes;
    if (this.bytes > MAX_LOOKED_UP_BYTES) throw new UserError('its names and stacks add up to over 1 GB', 'too-large');
  }
}

/** On x64 the JVM takes the rate of its ticks from the processor's name, and some processors count faster than that. */
function trueNanosPerTick({ nanosPerTick, startTicks, durationMs }: ChunkHeader, lastTicks: number): number {
  const spanMs = ((lastTicks - startTicks) * nanosPerTick) / 1e6;
  const overrun = spanMs / durationMs;
  const isWrong = overrun > LEAST_OVERRUN && overrun < MOST_OVERRUN && spanMs - durationMs > LEAST_OVERRUN_MS;
  // Ticks of a nanosecond are the system's clock.
  return isWrong && nanosPerTick !== 1 ? nanosPerTick / overrun : nanosPerTick;
}

/** One chunk's events and constants, decoded by its own metadata. */
export class Chunk {
  readonly types: Map<number, JfrType>;
  /** How many events there are of each type. Those that the metadata does not describe are under undefined. */
  readonly eventCounts = new Map<JfrType | undefined, number>();
  /** Or from one of its forks. They give some of the JDK's events other meanings. */
  readonly isFromAsyncProfiler: boolean;
  /** Of the times and durations of events. It may differ from what the header states. */
  readonly nanosPerTick: number;
  /** Where in the file the event that is being read starts. */
  eventAt = 0;
  private readonly eventsByType = new Map<JfrType | undefined, EventsOfType>();
  private readonly pools = new Map<JfrType, Map<Key, number>>();
  private readonly rows = new Map<JfrType, Row>();
  private readonly lookUps: JfrInput;
  private constantCount = 0;

  constructor(
    private readonly bytes: Uint8Array,
    readonly header: ChunkHeader,
    readonly budget: LookUpBudget,
  ) {
    const input = new JfrInput(bytes, header.metadataAt, header.end);
    if (this.enterEvent(input) !== METADATA) throw input.damaged();
    this.types = readMetadata(input);
    this.isFromAsyncProfiler = this.declares('profiler.Log');
    this.lookUps = new JfrInput(bytes, header.start, header.end);
    let lastTicks = header.startTicks;
    let events: EventsOfType | undefined;
    this.forEachEvent(header.start + HEADER_BYTES, header.end, (typeId, event) => {
      if (typeId === CHECKPOINT) this.indexConstants(event);
      else if (typeId !== METADATA) {
        if (events?.typeId !== typeId) events = this.eventsOf(typeId);
        events.count++;
        events.end = event.end;
        if (events.hasStartTime) lastTicks = Math.max(lastTicks, event.varint());
      }
    });
    for (const [type, { count }] of this.eventsByType) this.eventCounts.set(type, count);
    this.nanosPerTick = this.isFromAsyncProfiler ? header.nanosPerTick : trueNanosPerTick(header, lastTicks);
  }

  declares(typeName: string): boolean {
    return [...this.types.values()].some(({ name }) => name === typeName);
  }

  has(eventName: string): boolean {
    return [...this.eventCounts.keys()].some((type) => type?.name === eventName);
  }

  /** The time of an event's `startTime`, from the start of the chunk. */
  offsetMs(ticks: number): number {
    return ((ticks - this.header.startTicks) * this.nanosPerTick) / 1e6;
  }

  /** Gives each event of the types that have a reader to that reader, in the file's order, which is not that of time. */
  readEvents(readerOf: (row: Row) => (() => void) | undefined, fromPosition = 0): void {
    const readers = new Map<number, { row: Row; read: () => void }>();
    let start = this.header.end;
    let end = 0;
    for (const [id, type] of this.types) {
      const events = id > CHECKPOINT && this.eventsByType.get(type);
      if (!events) continue;
      const row = new Row(type);
      const read = readerOf(row);
      if (!read) continue;
      checkLimit(readers.set(id, { row, read }).size, MAX_READERS, 'types with the name of a sample');
      start = Math.min(start, events.start);
      end = Math.max(end, events.end);
    }
    this.forEachEvent(start, end, (typeId, event) => {
      const reader = this.eventAt < fromPosition ? undefined : readers.get(typeId);
      reader?.row.read(event);
      reader?.read();
    });
  }

  /** Where the value of a row's field lies. Undefined for null, for no such field, and for a plain number. */
  placeOf(row: Row, index: number): Place | undefined {
    if (index < 0) return undefined;
    const { type, isPooled, isArray } = row.type.fields[index];
    const value = row.values[index];
    if (isPooled && !isArray) return this.constant(type, value);
    return isArray || type.layout === 'fields' || type.layout === 'string'
      ? { type, position: Number(value) }
      : undefined;
  }

  /** The fields of the value at a place. The row is reused by the next call for the same type. */
  rowAt({ type, position }: Place): Row {
    const row = this.rowOf(type).readHead(this.inputAt(position));
    this.budget.spend(this.lookUps.position - position);
    return row;
  }

  /** A cursor of its own, for reading on from a place. */
  cursorAt({ position }: Place): JfrInput {
    return new JfrInput(this.lookUps.bytes, position, this.header.end);
  }

  /** The text of a field: a string, or the name of whatever the field holds. Empty if there is none. */
  text(row: Row, name: string): string {
    let place = this.placeOf(row, row.indexOf(name));
    for (let hops = 0; place && hops < MAX_TEXT_HOPS; hops++) {
      if (place.type.layout === 'string') {
        const text = this.inputAt(place.position).string();
        this.budget.spend(this.lookUps.position - place.position);
        if (typeof text === 'string') return text;
        place = this.constant(place.type, text.key);
      } else {
        const inner = this.rowAt(place);
        // An old object has no name, but a type.
        const nameAt = inner.indexOf('name') >= 0 ? inner.indexOf('name') : inner.indexOf('type');
        place = this.placeOf(inner, inner.values.length === 1 ? 0 : nameAt);
      }
    }
    return '';
  }

  /** Reads a field once for each constant that it refers to. */
  cached<Value>(row: Row, index: number, read: () => Value): () => Value {
    if (index < 0 || !row.type.fields[index].isPooled) return read;
    const known = new Map<Key, Value>();
    return () => {
      const key = row.values[index];
      let value = known.get(key);
      if (value === undefined) {
        value = read();
        if (known.size < MAX_CONSTANTS) known.set(key, value);
      }
      return value;
    };
  }

  rowOf(type: JfrType): Row {
    const row = this.rows.get(type) ?? new Row(type);
    this.rows.set(type, row);
    return row;
  }

  private constant(type: JfrType, key: Key): Place | undefined {
    const position = this.pools.get(type)?.get(key);
    return position === undefined ? undefined : { type, position };
  }

  private inputAt(position: number): JfrInput {
    this.lookUps.position = position;
    return this.lookUps;
  }

  /** Bounds the input by the event at its position, and returns that event's type id. */
  private enterEvent(input: JfrInput): number {
    input.end = this.header.end;
    const end = input.position + input.varint();
    if (end > input.end) throw input.damaged();
    input.end = end;
    return input.varint();
  }

  private eventsOf(typeId: number): EventsOfType {
    const type = this.types.get(typeId);
    const hasStartTime = type?.fields[0]?.name === 'startTime';
    const events = this.eventsByType.get(type) ?? { typeId, hasStartTime, count: 0, start: this.eventAt, end: 0 };
    this.eventsByType.set(type, events);
    return events;
  }

  private forEachEvent(start: number, end: number, visit: (typeId: number, event: JfrInput) => void): void {
    for (const input = new JfrInput(this.bytes, start, end); input.position < end; input.position = input.end) {
      this.eventAt = input.position;
      visit(this.enterEvent(input), input);
    }
  }

  /** Notes where each constant lies. Pools do not state their lengths, so all must be walked. */
  private indexConstants(input: JfrInput): void {
    // Its start, duration, distance from the one before, and flags.
    for (let left = 3; left > 0; left--) input.varint();
    input.byte();
    for (let pools = input.count(); pools > 0; pools--) {
      const type = this.types.get(input.varint());
      if (!type) throw input.damaged();
      const pool = this.pools.get(type) ?? new Map<Key, number>();
      this.pools.set(type, pool);
      for (let left = input.count(); left > 0; left--) {
        if (++this.constantCount > MAX_CONSTANTS)
          throw new UserError(`a chunk has more than ${MAX_CONSTANTS.toLocaleString('en')} constants`, 'too-large');
        pool.set(input.key(), input.position);
        skipValue(input, type);
      }
    }
    if (input.position !== input.end) throw input.damaged();
  }
}
