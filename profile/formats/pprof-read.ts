import { UserError } from '../errors.ts';
import { append, Fields, type Id } from '../protobuf-fields.ts';
import { DroppedFrames } from './pprof-drop.ts';

export interface ValueType {
  type: string;
  unit: string;
}

export interface PprofFunction {
  name: string;
  systemName: string;
  file: string;
}

export interface PprofLocation {
  /** The file name of the location's mapping, or empty. */
  mapping: string;
  address: number;
  /** Innermost inlined function first. Empty for an address with no symbol. */
  lines: { function: PprofFunction; line: number }[];
}

export interface PprofSample {
  /** Indexes into `Pprof.locations`, leaf first. */
  locations: number[];
  values: number[];
  labels: Map<string, string | number>;
}

export interface Pprof {
  sampleTypes: ValueType[];
  periodType: ValueType;
  period: number;
  /** 0 if the file does not say. */
  startMs: number;
  durationMs: number;
  comments: string[];
  locations: PprofLocation[];
  /** Decodes and checks samples one at a time, so that they need not all be in memory. */
  samples(): Generator<PprofSample>;
}

/** Mappings, functions, locations or strings in one file. */
const MAX_PPROF_TABLE_ENTRIES = 2_000_000;

function lookUp<Item>(table: Map<Id, Item>, id: Id, what: string): Item {
  const item = table.get(id);
  if (item === undefined) throw new UserError(`it refers to ${what} ${id}, which it does not hold`);
  return item;
}

const utf8 = new TextDecoder('utf-8', { ignoreBOM: true });

class PprofFile implements Pprof {
  readonly sampleTypes: ValueType[] = [];
  periodType: ValueType = { type: '', unit: '' };
  period = 0;
  startMs = 0;
  durationMs = 0;
  readonly comments: string[] = [];
  readonly locations: PprofLocation[] = [];
  private readonly strings: string[] = [];
  private readonly mappings = new Map<Id, string>();
  private readonly functions = new Map<Id, PprofFunction>();
  private readonly locationIndexes = new Map<Id, number>();
  private dropPattern = '';
  private keepPattern = '';
  private readonly dropped?: DroppedFrames;

  constructor(private readonly bytes: Uint8Array) {
    // Tables may follow their users, so each pass reads what the next one refers to.
    for (const fields = new Fields(bytes); fields.next(); ) {
      if (fields.number !== 6) fields.ignore();
      else this.readString(fields.message());
    }
    if (this.strings[0] !== '') throw new UserError('it has no string table');
    for (const fields = new Fields(bytes); fields.next(); ) this.readHeaderField(fields);
    if (this.sampleTypes.length === 0) throw new UserError('it names no sample type');
    for (const fields = new Fields(bytes); fields.next(); ) {
      if (fields.number !== 4) fields.ignore();
      else this.readLocation(fields.message());
    }
    if (this.dropPattern !== '') this.dropped = new DroppedFrames(this.locations, this.dropPattern, this.keepPattern);
  }

  *samples(): Generator<PprofSample> {
    for (const fields = new Fields(this.bytes); fields.next(); ) {
      if (fields.number !== 2) fields.ignore();
      else yield this.readSample(fields.message());
    }
  }

  private readString(text: Fields): void {
    append(this.strings, utf8.decode(this.bytes.subarray(text.position, text.end)), MAX_PPROF_TABLE_ENTRIES);
  }

  private string(fields: Fields): string {
    const index = fields.int64();
    const text = this.strings[index];
    if (text === undefined) throw new UserError(`it refers to string ${index}, which it does not hold`);
    return text;
  }

  private readHeaderField(fields: Fields): void {
    if (fields.number === 1) append(this.sampleTypes, this.readValueType(fields.message()), 32);
    else if (fields.number === 3) this.readMapping(fields.message());
    else if (fields.number === 5) this.readFunction(fields.message());
    else if (fields.number === 7) this.dropPattern = this.string(fields);
    else if (fields.number === 8) this.keepPattern = this.string(fields);
    else if (fields.number === 9) this.startMs = Math.floor(Math.round(fields.int64() / 1e3) / 1e3);
    else if (fields.number === 10) this.durationMs = Math.round(fields.int64() / 1e6);
    else if (fields.number === 11) this.periodType = this.readValueType(fields.message());
    else if (fields.number === 12) this.period = fields.int64();
    else if (fields.number === 13) fields.appendTo(this.comments, (comment) => this.string(comment));
    else fields.ignore();
    if (this.mappings.size + this.functions.size > MAX_PPROF_TABLE_ENTRIES) {
      throw new UserError(`it has more than ${MAX_PPROF_TABLE_ENTRIES} functions and mappings`, 'too-large');
    }
  }

  private readValueType(fields: Fields): ValueType {
    const valueType = { type: '', unit: '' };
    while (fields.next()) {
      if (fields.number === 1) valueType.type = this.string(fields);
      else if (fields.number === 2) valueType.unit = this.string(fields);
      else fields.ignore();
    }
    return valueType;
  }

  private readMapping(fields: Fields): void {
    let id: Id = 0;
    let file = '';
    while (fields.next()) {
      if (fields.number === 1) id = fields.id();
      else if (fields.number === 5) file = this.string(fields);
      else fields.ignore();
    }
    this.mappings.set(id, file);
  }

  private readFunction(fields: Fields): void {
    let id: Id = 0;
    const info = { name: '', systemName: '', file: '' };
    while (fields.next()) {
      if (fields.number === 1) id = fields.id();
      else if (fields.number === 2) info.name = this.string(fields);
      else if (fields.number === 3) info.systemName = this.string(fields);
      else if (fields.number === 4) info.file = this.string(fields);
      else fields.ignore();
    }
    this.functions.set(id, info);
  }

  private readLocation(fields: Fields): void {
    let id: Id = 0;
    const location: PprofLocation = { mapping: '', address: 0, lines: [] };
    while (fields.next()) {
      if (fields.number === 1) id = fields.id();
      else if (fields.number === 2) location.mapping = this.mappings.get(fields.id()) ?? '';
      else if (fields.number === 3) location.address = fields.int64();
      else if (fields.number === 4) append(location.lines, this.readLine(fields.message()));
      else fields.ignore();
    }
    this.locationIndexes.set(id, this.locations.length);
    append(this.locations, location, MAX_PPROF_TABLE_ENTRIES);
  }

  private readLine(fields: Fields): PprofLocation['lines'][number] {
    let id: Id = 0;
    let line = 0;
    while (fields.next()) {
      if (fields.number === 1) id = fields.id();
      else if (fields.number === 2) line = fields.int64();
      else fields.ignore();
    }
    return { function: lookUp(this.functions, id, 'function'), line: line > 0 && line < 2 ** 31 ? line : 0 };
  }

  private readonly readLocationIndex = (fields: Fields): number =>
    lookUp(this.locationIndexes, fields.id(), 'location');

  private readSample(fields: Fields): PprofSample {
    const sample: PprofSample = { locations: [], values: [], labels: new Map() };
    while (fields.next()) {
      if (fields.number === 1) fields.appendTo(sample.locations, this.readLocationIndex);
      else if (fields.number === 2) fields.appendTo(sample.values, (value) => value.int64());
      else if (fields.number === 3) this.readLabel(fields.message(), sample.labels);
      else fields.ignore();
    }
    if (sample.values.length !== this.sampleTypes.length) {
      throw new UserError(`a sample has ${sample.values.length} values for ${this.sampleTypes.length} sample types`);
    }
    this.dropped?.cut(sample.locations);
    return sample;
  }

  private readLabel(fields: Fields, labels: PprofSample['labels']): void {
    let key = '';
    let value: string | number = '';
    while (fields.next()) {
      if (fields.number === 1) key = this.string(fields);
      else if (fields.number === 2) value = this.string(fields);
      else if (fields.number === 3) value = fields.int64();
      else fields.ignore();
    }
    labels.set(key, value);
  }
}

/** Reads an uncompressed pprof file. A `UserError` says what is wrong with it, as a clause such as "it has no…". */
export function readPprof(bytes: Uint8Array): Pprof {
  return new PprofFile(bytes);
}
