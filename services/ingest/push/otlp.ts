import type { Encoding } from '../../../profile/formats/messages.ts';
import { readOtlp } from '../../../profile/formats/otlp-read.ts';
import { explained } from '../read-upload.ts';
import type { DecodedPush } from './decoded.ts';
import { processLabels } from './labels.ts';
import { Allowance } from './limits.ts';
import { pprofRecordings } from './pprof.ts';

export interface OtlpPush {
  body: Uint8Array;
  encoding: Encoding;
  /** For resources with no `service.name`, such as async-profiler's. */
  service?: string;
}

export function decodeOtlp({ body, encoding, service: fallback = 'unknown_service' }: OtlpPush): DecodedPush {
  const allowance = new Allowance();
  const bytes = allowance.unzip(body);
  const recordings = explained('The body is not an export of OpenTelemetry profiles, protocol 1.10 or later', () =>
    Array.from(readOtlp(bytes, encoding), ({ attributes, pprof }) => {
      allowance.spendOnLabels(attributes);
      const service = attributes.get('service.name') || fallback;
      attributes.delete('service.name');
      return pprofRecordings(pprof, { service, labels: processLabels(attributes) }, allowance);
    }).flat(),
  );
  return { identity: [JSON.stringify(['otlp', fallback]), bytes], recordings };
}
