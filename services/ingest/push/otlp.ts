import { readOtlp } from '../../../profile/formats/otlp-read.ts';
import type { Encoding } from '../../../profile/formats/protobuf-messages.ts';
import { MAX_SERVICE_NAME_LENGTH, parseServiceName } from '../../../profile/labels.ts';
import { explained } from '../read-upload.ts';
import type { DecodedPush } from './decoded.ts';
import { Allowance } from './limits.ts';
import { pprofRecordings } from './pprof.ts';
import { processLabels, storableValue } from './push-labels.ts';

export interface OtlpPush {
  body: Uint8Array;
  encoding: Encoding;
  /** For resources with no `service.name`, such as async-profiler's. */
  service?: string;
  /** The sender's. */
  address?: string;
}

const UNKNOWN_SERVICE = 'unknown_service';

/** As OpenTelemetry's conventions have it. The eBPF profiler sends all of a host's processes, most with no name. */
function unknownService(executable = ''): string {
  return storableValue(executable ? `${UNKNOWN_SERVICE}:${executable}` : UNKNOWN_SERVICE, MAX_SERVICE_NAME_LENGTH);
}

export function decodeOtlp({ body, encoding, service: fallback, address }: OtlpPush): DecodedPush {
  const allowance = new Allowance();
  const bytes = allowance.unzip(body);
  const recordings = explained('The body is not an export of OpenTelemetry profiles, protocol 1.10 or later', () =>
    Array.from(readOtlp(bytes, encoding), ({ attributes, pprof }) => {
      allowance.spendOnLabels(attributes);
      const service = parseServiceName(
        attributes.get('service.name') || fallback || unknownService(attributes.get('process.executable.name')),
      );
      attributes.delete('service.name');
      return pprofRecordings(pprof, { service, labels: processLabels(attributes, address) }, allowance);
    }).flat(),
  );
  return { identity: [JSON.stringify(['otlp', fallback ?? UNKNOWN_SERVICE]), bytes], recordings };
}
