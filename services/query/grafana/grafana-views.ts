import { gunzipSync } from 'node:zlib';
import {
  type DescMessage,
  type DescMethodUnary,
  fromBinary,
  fromJson,
  type JsonValue,
  type Message,
  type MessageInitShape,
  type MessageShape,
} from '@bufbuild/protobuf';
import { messageOf, UserError } from '../../../profile/errors.ts';
import { decodeMessage, type Encoding, encodeMessage } from '../../../profile/formats/protobuf-messages.ts';
import { QuerierService, StackTraceSelectorSchema } from '../../../proto/gen/outside/querier_pb.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { labelNames, labelSets, labelValues, profileStats, profileTypes } from './grafana-catalog.ts';
import { selectSeries } from './grafana-series.ts';
import { diff, pprof, spanProfile, stacktraces } from './grafana-stacks.ts';
import { selectHeatmap } from './heatmap.ts';

/** Also once it is unzipped. */
export const MAX_CALL_BYTES = 1 << 20;

export interface Call {
  /** For traces: the method's name. */
  query: string;
  body: Uint8Array;
  encoding: Encoding;
  isGzipped: boolean;
}

function checkFieldsKnown(value: unknown, isInSelector: boolean): void {
  if (typeof value !== 'object' || value === null) return;
  const { $typeName, $unknown = [], ...fields } = value as Message;
  const isChecked = isInSelector || $typeName === StackTraceSelectorSchema.typeName;
  if (isChecked && $unknown.length > 0) throw new Error(`field ${$unknown[0].no} of ${$typeName} is not known here`);
  for (const field of Object.values(fields)) checkFieldsKnown(field, isChecked);
}

/** Decoding drops unknown fields. One that a newer Grafana selects stacks by would then silently select them all. */
function checkStackSelectors(schema: DescMessage, bytes: Uint8Array, encoding: Encoding): void {
  if (encoding === 'proto') {
    checkFieldsKnown(fromBinary(schema, bytes), false);
    return;
  }
  JSON.parse(new TextDecoder().decode(bytes) || '{}', (key, value: JsonValue) =>
    /^stack_?trace_?selector$/i.test(key) && value !== null ? fromJson(StackTraceSelectorSchema, value) : value,
  );
}

/** Makes a view that takes and gives encoded messages. */
function unary<Input extends DescMessage, Output extends DescMessage>(
  { name, input, output }: DescMethodUnary<Input, Output>,
  answer: (reader: Reader, request: MessageShape<Input>) => Promise<MessageInitShape<Output>>,
): (reader: Reader, call: Call) => Promise<Uint8Array> {
  const decode = ({ body, encoding, isGzipped }: Call): MessageShape<Input> => {
    try {
      const bytes = isGzipped ? gunzipSync(body, { maxOutputLength: MAX_CALL_BYTES }) : body;
      const request = decodeMessage(input, bytes, encoding);
      checkStackSelectors(input, bytes, encoding);
      return request;
    } catch (error) {
      throw new UserError(
        `The body is not a request for ${name} of up to ${MAX_CALL_BYTES >> 20} MB: ${messageOf(error)}.`,
      );
    }
  };
  return async (reader, call) => encodeMessage(output, await answer(reader, decode(call)), call.encoding);
}

const { method } = QuerierService;

/** By the name of the method. */
export const querierViews = {
  ProfileTypes: unary(method.profileTypes, profileTypes),
  LabelNames: unary(method.labelNames, labelNames),
  LabelValues: unary(method.labelValues, labelValues),
  Series: unary(method.series, labelSets),
  GetProfileStats: unary(method.getProfileStats, profileStats),
  SelectSeries: unary(method.selectSeries, selectSeries),
  SelectHeatmap: unary(method.selectHeatmap, selectHeatmap),
  SelectMergeStacktraces: unary(method.selectMergeStacktraces, stacktraces),
  SelectMergeSpanProfile: unary(method.selectMergeSpanProfile, spanProfile),
  SelectMergeProfile: unary(method.selectMergeProfile, pprof),
  Diff: unary(method.diff, diff),
};
