import { quote, UserError } from '../../../profile/errors.ts';
import { idMatcher, parseId } from '../../../profile/tag-matchers.ts';
import { TRACE_TAG } from '../../../profile/tags.ts';
import { parseRange } from '../../../profile/time.ts';
import { someRequestWindows } from '../../../store/requests/choose-windows.ts';
import { instancesOf, requestMatchers, selectRequests } from '../../../store/requests/count-requests.ts';
import { keptIn, samplesRangeOf } from '../../../store/requests/request-windows.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { ID_DAYS } from '../../../store/trace-ids.ts';
import type { KeptRequest, RequestsAnswer, RequestsQuery } from '../api/endpoints-schema.ts';

/** Each keeps some thirty requests. */
const MOST_WINDOWS = 2000;

function traceIdOf(text: string): string {
  const id = parseId(TRACE_TAG, text);
  if (!id) throw new UserError(`${quote(text)} is no trace id. Give its 32 hex digits, or a whole traceparent.`);
  return id;
}

export async function requests(reader: Reader, parameters: RequestsQuery): Promise<RequestsAnswer> {
  const { query, from, to, trace, failed, limit } = parameters;
  const traceId = trace === undefined ? undefined : traceIdOf(trace);
  const scope = await selectRequests(reader, requestMatchers(query), parseRange(from, to, reader.nowMs), {
    splitBy: TRACE_TAG.name,
    matchers: traceId ? [idMatcher(TRACE_TAG, [traceId])] : [],
  });
  const { services, subset } = await someRequestWindows(reader, scope, MOST_WINDOWS);
  const bySlowness = (a: { durationNanos: number }, b: typeof a): number => b.durationNanos - a.durationNanos;
  const found: KeptRequest[] = [];
  for (const { selected, windows } of services) {
    const kept = (await keptIn(reader.caches.samples, selected.service.id, windows, reader.checkpoint)).filter(
      (one) => selected.isWanted(one.endpoint) && (one.isFailed || !failed) && one.traceId === (traceId ?? one.traceId),
    );
    if (kept.length === 0) continue;
    const instances = await instancesOf(reader, selected, scope.range);
    for (const request of kept.sort(bySlowness).slice(0, limit)) {
      const { window, isSlow: _, ...facts } = request;
      const { fromMs: samplesFromMs, toMs: samplesToMs } = samplesRangeOf(request);
      const instance = instances.get(window.seriesId) ?? '';
      found.push({ ...facts, service: selected.service.name, instance, samplesFromMs, samplesToMs });
    }
  }
  // What a selection says of a missing id is about samples.
  const warnings = scope.warnings.filter((warning) => !(traceId && warning.includes(traceId)));
  if (traceId && found.length === 0) {
    warnings.push(
      `No request of the trace ${traceId} was kept in this selection. Ids are kept for ${ID_DAYS} days and within a budget, slow and failed requests first.`,
    );
  }
  if (subset) {
    warnings.push(
      `These are from ${subset.windowsRead} of ${subset.windows} windows, evenly spread. A shorter range lists the very slowest.`,
    );
  }
  return { ...scope.range, warnings, traceId, subset, requests: found.sort(bySlowness).slice(0, limit) };
}
