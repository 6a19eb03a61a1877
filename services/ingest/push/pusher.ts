import { quote, UserError } from '../../../profile/errors.ts';
import { readPprof } from '../../../profile/formats/pprof-read.ts';
import { decodeMessage, type Encoding } from '../../../profile/formats/protobuf-messages.ts';
import { parseServiceName, SERVICE_LABEL } from '../../../profile/labels.ts';
import { profileType } from '../../../profile/profile-types.ts';
import { PushRequestSchema } from '../../../proto/gen/outside/push_pb.ts';
import { explained } from '../read-upload.ts';
import type { DecodedPush } from './decoded.ts';
import { Allowance } from './limits.ts';
import { pprofRecordings } from './pprof.ts';
import { processLabels } from './push-labels.ts';

export interface PusherPush {
  body: Uint8Array;
  encoding: Encoding;
  /** The sender's. */
  address?: string;
}

/** Decodes a request of `push.v1`, the protocol of Grafana Alloy. */
export function decodePusher({ body, encoding, address }: PusherPush): DecodedPush {
  const allowance = new Allowance();
  const bytes = allowance.unzip(body);
  const { series } = explained('The body is not a push.v1 request', () =>
    decodeMessage(PushRequestSchema, bytes, encoding),
  );
  const push: DecodedPush = { identity: ['push.v1', bytes], recordings: [] };
  for (const { labels, samples } of series) {
    const given = new Map(labels.map(({ name, value }) => [name, value]));
    const service = given.get(SERVICE_LABEL);
    if (!service) throw new UserError(`A series has no label ${SERVICE_LABEL}. Give each one that label.`);
    const sender = { service: parseServiceName(service), labels: processLabels(given, address) };
    const [name, isFromJfr] = [given.get('__name__'), given.has('jfr_event')];
    for (const { rawProfile } of samples) {
      const file = allowance.unzip(rawProfile);
      explained(`A profile of ${quote(service)} is not sound pprof`, () => {
        const pprof = readPprof(file);
        // Go counts allocations from the start of the process. Alloy subtracts the previous profile, and then says so.
        const hasTotals =
          name === 'memory' &&
          given.get('__delta__') !== 'false' &&
          pprof.sampleTypes.some(({ type }) => type === 'alloc_space');
        if (hasTotals)
          push.notice = `Allocations of ${quote(service)} were left out: without __delta__="false" they are running totals.`;
        for (const recording of pprofRecordings(pprof, sender, allowance, name === 'block' && !isFromJfr)) {
          const profiles = recording.profiles.filter(
            ({ type }) => !(hasTotals && profileType(type).isRunningTotalInGo),
          );
          push.recordings.push({ ...recording, profiles });
        }
      });
    }
  }
  return push;
}
