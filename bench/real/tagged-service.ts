import { randomBytes } from 'node:crypto';
import { TagColumnBuilder } from '../../profile/batch.ts';
import { sum } from '../../profile/model.ts';
import { PairTable } from '../../profile/pair-table.ts';
import { ENDPOINT_TAG, SPAN_TAG, TRACE_TAG } from '../../profile/tags.ts';
import type { WindowContent } from '../fleet/model.ts';
import { mix } from '../zipf.ts';
import { RecordedService } from './model.ts';

const ENDPOINTS = 20;
/** The agent's budget of requests whose ids a window keeps. */
const KEPT_REQUESTS = 64;
const SAMPLES_A_KEPT_REQUEST = 3;

/** The first is the busiest, by far. */
export function endpointName(index: number): string {
  return `GET /route${index}/{id}`;
}

/**
 * A recorded service whose every sample is in a request. Any stack may be of any endpoint, which costs more than in a
 * real service, where each has code of its own.
 */
export class TaggedService extends RecordedService {
  private drawn = 0;

  override nextWindow(type: string): WindowContent {
    const { profile, ...content } = super.nextWindow(type);
    const keptShare = (KEPT_REQUESTS * SAMPLES_A_KEPT_REQUEST) / sum(profile.counts);
    /** Pairs of a recorded entry and its tags: an endpoint or, from `ENDPOINTS` on, a kept request. */
    const entries = new PairTable();
    const counts: number[] = [];
    const weights: number[] = [];
    for (const [source, count] of profile.counts.entries()) {
      for (let sample = 0; sample < count; sample++) {
        const isKept = this.random() < keptShare;
        const tags = isKept
          ? ENDPOINTS + Math.floor(this.random() * KEPT_REQUESTS)
          : Math.floor((ENDPOINTS + 1) ** this.random()) - 1;
        const entry = entries.intern(source, tags);
        counts[entry] = (counts[entry] ?? 0) + 1;
        weights[entry] = (weights[entry] ?? 0) + Math.round(profile.weights[source] / count);
      }
    }

    const sources = entries.firsts.subarray(0, entries.size);
    const [endpoints, traces, spans] = [ENDPOINT_TAG, TRACE_TAG, SPAN_TAG].map(
      (tag) => new TagColumnBuilder(tag, entries.size),
    );
    const ids = Array.from({ length: KEPT_REQUESTS }, () => randomBytes(24).toString('hex'));
    const stackFingerprints = new Int32Array(2 * entries.size);
    for (const [entry, source] of sources.entries()) {
      const tags = entries.seconds[entry];
      endpoints.places[entry] = endpoints.placeOf(endpointName(tags % ENDPOINTS));
      traces.places[entry] = traces.placeOf(ids[tags - ENDPOINTS]?.slice(0, 32));
      spans.places[entry] = spans.placeOf(ids[tags - ENDPOINTS]?.slice(32));
      stackFingerprints[2 * entry] = profile.stackFingerprints[2 * source];
      stackFingerprints[2 * entry + 1] = profile.stackFingerprints[2 * source + 1];
    }
    const ofFrames = profile.tags.map((column) => ({
      ...column,
      places: sources.map((source) => column.places[source]),
    }));
    const stacks = { at: (entry: number) => profile.stacks.at(sources[entry]) };
    const tags = [...ofFrames, endpoints, traces, spans];
    return { ...content, profile: { ...profile, counts, weights, stacks, stackFingerprints, tags } };
  }

  private random(): number {
    return (mix(this.drawn++, 7) >>> 0) / 2 ** 32;
  }
}
