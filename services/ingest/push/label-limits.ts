import { LRUCache } from 'lru-cache';
import { DROPPED_LABELS_LABEL, type Labels, MODE_LABEL } from '../../../profile/labels.ts';
import { DAY_MS, MINUTE_MS } from '../../../profile/time.ts';
import type { Queries } from '../../../store/database.ts';
import { readLabelValues } from '../../../store/read-label-values.ts';
import { findService } from '../../../store/services.ts';
import type { PushedRecording } from './decoded.ts';

/** For each label of samples, among the series that a service had in the last day. */
export const MAX_LABEL_VALUES = 1000;
const MAX_LABEL_NAMES = 256;
/** Each thread counts for itself between two reads, so together they can pass the limit. */
const MAX_VALUES_READ = 8 * MAX_LABEL_VALUES;
const KEPT_MS = 5 * MINUTE_MS;
const OURS = [MODE_LABEL, DROPPED_LABELS_LABEL];

type ValuesByName = Map<string, Set<string>>;

function admit(known: ValuesByName, name: string, value: string): boolean {
  if (!known.has(name) && known.size < MAX_LABEL_NAMES) known.set(name, new Set());
  const values = known.get(name);
  if (values && values.size < MAX_LABEL_VALUES) values.add(value);
  return values?.has(value) ?? false;
}

/**
 * Caps the values of the labels that programs put on samples. One such as `user_id` would otherwise use up its
 * service's quota of series, and the service's new processes would then lose all of their labels.
 */
export class LabelValues {
  private readonly byService: LRUCache<string, ValuesByName>;

  constructor(sql: Queries) {
    const fetchMethod = async (name: string): Promise<ValuesByName> => {
      const service = await findService(sql, name);
      const rows = service ? await readLabelValues(sql, service.id, Date.now() - DAY_MS, MAX_VALUES_READ) : [];
      return new Map(rows.map((row) => [row.name, new Set(row.values)]));
    };
    this.byService = new LRUCache({ max: 1000, ttl: KEPT_MS, fetchMethod });
  }

  /** Takes from a recording the labels of samples whose values are past the limit. */
  async cap(recording: PushedRecording): Promise<void> {
    const { service, profiles, ofProcess = recording.labels } = recording;
    const isOfSample = (name: string): boolean => !Object.hasOwn(ofProcess, name) && !OURS.includes(name);
    const holders: { labels: Labels }[] = [recording, ...profiles.flatMap(({ slices = [] }) => slices)];
    if (!holders.some(({ labels }) => Object.keys(labels).some(isOfSample))) return;
    const known = await this.byService.forceFetch(service);
    for (const holder of holders) {
      const pairs = Object.entries(holder.labels);
      const kept = pairs.filter(([name, value]) => !isOfSample(name) || admit(known, name, value));
      if (kept.length < pairs.length) holder.labels = { ...Object.fromEntries(kept), [DROPPED_LABELS_LABEL]: 'true' };
    }
  }
}
