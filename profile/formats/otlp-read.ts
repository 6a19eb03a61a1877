import {
  type AnyValue,
  type Dictionary,
  ExportRequestSchema,
  type Profile,
  type Sample,
  type ValueType as WireValueType,
} from '../../proto/gen/outside/otlp_pb.ts';
import { UserError } from '../errors.ts';
import { outsideNames, profileType } from '../profile-types.ts';
import { SPAN_TAG, TRACE_TAG } from '../tags.ts';
import { importedClassLeaf } from './frame-names.ts';
import type { Pprof, PprofLocation, PprofSample, ValueType } from './pprof-read.ts';
import { decodeMessage, type Encoding } from './protobuf-messages.ts';

/** One profile of an export, in the form of a pprof file, so that both go through the same import. */
export interface OtlpProfile {
  /** The attributes of its resource, and its own. */
  attributes: Map<string, string>;
  pprof: Pprof;
}

const MAX_ATTRIBUTES = 1000;

/** What follows reads the profile as a pprof file, so an engine becomes pprof's name for its type. */
const TYPES_OF_ENGINES = new Map(
  outsideNames('otlp').map(([engine, { name, names }]) => [engine, names?.pprof?.[0] ?? name]),
);
const COUNTS_OF_TYPES = new Map([
  ['alloc_space', 'alloc_samples'],
  ['delay', 'contentions'],
]);

/** Entry 0 stands for "none", so a sender may leave its table empty. */
function entry<Item>(table: Item[], index: number, what: string): Item | undefined {
  if (index !== 0 && table[index] === undefined)
    throw new UserError(`it refers to ${what} ${index}, which it does not hold`);
  return table[index];
}

/** Resolves the tables that all profiles of an export share. */
class Tables {
  readonly locations: PprofLocation[];
  private readonly classStacks = new Map<number[], number[]>();

  constructor(private readonly dictionary: Omit<Dictionary, '$typeName'>) {
    const { functionTable, locationTable, mappingTable, stackTable } = dictionary;
    const functions = functionTable.map((source) => ({
      name: this.string(source.nameStrindex),
      systemName: this.string(source.systemNameStrindex),
      file: this.string(source.filenameStrindex),
    }));
    const unnamed = { name: '', systemName: '', file: '' };
    this.locations = locationTable.map(({ mappingIndex, lines }) => ({
      mapping: this.string(entry(mappingTable, mappingIndex, 'mapping')?.filenameStrindex ?? 0),
      address: 0,
      lines: lines.map(({ functionIndex, line }) => ({
        function: entry(functions, functionIndex, 'function') ?? unnamed,
        line: line > 0 && line < 2 ** 31 ? Number(line) : 0,
      })),
    }));
    if (this.locations.length === 0) this.locations.push({ mapping: '', address: 0, lines: [] });
    for (const { locationIndices } of stackTable)
      for (const index of locationIndices) entry(locationTable, index, 'location');
  }

  string(index: number): string {
    return entry(this.dictionary.stringTable, index, 'string') ?? '';
  }

  value(any?: AnyValue): string | number {
    const { case: kind, value = '' } = any?.value ?? {};
    if (kind === 'stringValueStrindex') return this.string(Number(value));
    return kind === 'intValue' || kind === 'doubleValue' ? Number(value) : String(value);
  }

  attributes(indexes: number[]): [string, string | number][] {
    return few(indexes).map((index) => {
      const attribute = entry(this.dictionary.attributeTable, index, 'attribute');
      return [this.string(attribute?.keyStrindex ?? 0), this.value(attribute?.value)];
    });
  }

  valueType(valueType?: WireValueType): ValueType {
    const type = this.string(valueType?.typeStrindex ?? 0);
    return { type: TYPES_OF_ENGINES.get(type) ?? type, unit: this.string(valueType?.unitStrindex ?? 0) };
  }

  /** async-profiler ends the stack of an allocation or a lock with its class, which is a tag and no function. */
  withClassLeaf(stack: number[]): number[] {
    const known = this.classStacks.get(stack);
    const tag = known ? undefined : importedClassLeaf(this.locations[stack[0]]?.lines[0]?.function.name ?? '');
    if (!tag) return known ?? stack;
    const lines = [{ function: { name: tag.name, systemName: '', file: '' }, line: 0 }];
    const tagged = stack.with(0, this.locations.push({ mapping: '', address: 0, lines }) - 1);
    this.classStacks.set(stack, tagged);
    return tagged;
  }

  /** Values are separate observations, and a timestamp with no value counts one. */
  sample({ stackIndex, attributeIndices, linkIndex, values, timestampsUnixNano: times }: Sample): PprofSample {
    const link = entry(this.dictionary.linkTable, linkIndex, 'link');
    const labels = new Map(this.attributes(attributeIndices));
    if (link && linkIndex > 0)
      labels.set(TRACE_TAG.name, hexOf(TRACE_TAG, link.traceId)).set(SPAN_TAG.name, hexOf(SPAN_TAG, link.spanId));
    if (values.length + times.length === 0) throw new UserError('a sample has neither values nor timestamps');
    if (values.length > 0 && times.length > 0 && values.length !== times.length) {
      throw new UserError(`a sample has ${values.length} values for ${times.length} timestamps`);
    }
    if (values.some((value) => value < 0)) throw new UserError('it has negative values');
    return {
      locations: entry(this.dictionary.stackTable, stackIndex, 'stack')?.locationIndices ?? [],
      values: [values.length > 0 ? Number(values.reduce((a, b) => a + b)) : times.length],
      labels,
    };
  }
}

/** OTLP's JSON has ids in hex, which a decoder of protobuf's JSON has taken for base64. */
function hexOf({ idBytes }: { idBytes: number }, id: Uint8Array): string {
  return Buffer.from(id).toString(id.length === idBytes * 1.5 ? 'base64' : 'hex');
}

function few<Item>(attributes: Item[]): Item[] {
  if (attributes.length <= MAX_ATTRIBUTES) return attributes;
  throw new UserError(`a list in it has more than ${MAX_ATTRIBUTES} attributes`, 'too-large');
}

/** Counts of CPU or wall samples become time through the period. Other counts must not pass for bytes or time. */
function sampleTypeOf({ type, unit }: ValueType, periodType: ValueType): ValueType {
  if (unit !== 'count') return { type, unit };
  const isTimed = profileType(type).isClocked && periodType.type === type;
  return { type: isTimed ? 'samples' : (COUNTS_OF_TYPES.get(type) ?? type), unit };
}

function asPprof(profile: Profile, tables: Tables): Pprof {
  const [given, periodType] = [tables.valueType(profile.sampleType), tables.valueType(profile.periodType)];
  if (given.type === '' && profile.samples.length > 0) throw new UserError('a profile names no sample type');
  return {
    sampleTypes: [sampleTypeOf(given, periodType)],
    periodType,
    period: Number(profile.period),
    startMs: Number(profile.timeUnixNano / 1_000_000n),
    durationMs: Math.round(Number(profile.durationNano) / 1e6),
    comments: [],
    locations: tables.locations,
    *samples() {
      for (const source of profile.samples) {
        const sample = tables.sample(source);
        yield COUNTS_OF_TYPES.has(given.type)
          ? { ...sample, locations: tables.withClassLeaf(sample.locations) }
          : sample;
      }
    },
  };
}

const NO_TABLES = {
  mappingTable: [],
  locationTable: [],
  functionTable: [],
  linkTable: [],
  stringTable: [],
  attributeTable: [],
  stackTable: [],
};

/** Reads an export of OpenTelemetry profiles, 1.10 or later. A `UserError` says what is wrong with it, as a clause. */
export function* readOtlp(bytes: Uint8Array, encoding: Encoding): Generator<OtlpProfile> {
  const { resourceProfiles, dictionary = NO_TABLES } = decodeMessage(ExportRequestSchema, bytes, encoding);
  const tables = new Tables(dictionary);
  for (const { resource, scopeProfiles } of resourceProfiles) {
    const shared = few(resource?.attributes ?? []).map(
      ({ key, keyStrindex, value }) => [key || tables.string(keyStrindex), tables.value(value)] as const,
    );
    for (const profile of scopeProfiles.flatMap(({ profiles }) => profiles)) {
      const all = [...tables.attributes(profile.attributeIndices), ...shared];
      yield { attributes: new Map(all.map(([key, value]) => [key, String(value)])), pprof: asPprof(profile, tables) };
    }
  }
}
