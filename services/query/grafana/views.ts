import { gunzipSync } from 'node:zlib';
import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from '@bufbuild/protobuf';
import { messageOf, UserError } from '../../../profile/errors.ts';
import { decodeMessage, type Encoding, encodeMessage } from '../../../profile/formats/messages.ts';
import { QuerierService } from '../../../proto/gen/outside/querier_pb.ts';
import type { Reader } from '../engine/reader.ts';
import { labelNames, labelSets, labelValues, profileStats, profileTypes } from './catalog.ts';
import { render } from './render.ts';
import { selectSeries } from './series.ts';
import { diff, pprof, stacktraces } from './stacks.ts';

/** Also once it is unzipped. */
export const MAX_CALL_BYTES = 1 << 20;

export interface Call {
  /** For traces: the method's name. */
  query: string;
  body: Uint8Array;
  encoding: Encoding;
  isGzipped: boolean;
}

/** Makes a view that takes and gives encoded messages. */
function unary<Input extends DescMessage, Output extends DescMessage>(
  { name, input, output }: DescMethodUnary<Input, Output>,
  answer: (reader: Reader, request: MessageShape<Input>) => Promise<MessageInitShape<Output>>,
): (reader: Reader, call: Call) => Promise<Uint8Array> {
  const decode = ({ body, encoding, isGzipped }: Call): MessageShape<Input> => {
    try {
      return decodeMessage(input, isGzipped ? gunzipSync(body, { maxOutputLength: MAX_CALL_BYTES }) : body, encoding);
    } catch (error) {
      throw new UserError(
        `The body is not a request for ${name} of up to ${MAX_CALL_BYTES >> 20} MB: ${messageOf(error)}.`,
      );
    }
  };
  return async (reader, call) => encodeMessage(output, await answer(reader, decode(call)), call.encoding);
}

const { method } = QuerierService;

/** Each is named `grafana` and then its method. */
export const querierViews = {
  grafanaProfileTypes: unary(method.profileTypes, profileTypes),
  grafanaLabelNames: unary(method.labelNames, labelNames),
  grafanaLabelValues: unary(method.labelValues, labelValues),
  grafanaSeries: unary(method.series, labelSets),
  grafanaGetProfileStats: unary(method.getProfileStats, profileStats),
  grafanaSelectSeries: unary(method.selectSeries, selectSeries),
  grafanaSelectMergeStacktraces: unary(method.selectMergeStacktraces, stacktraces),
  grafanaSelectMergeProfile: unary(method.selectMergeProfile, pprof),
  grafanaDiff: unary(method.diff, diff),
};

export const grafanaViews = { ...querierViews, grafanaRender: render };
