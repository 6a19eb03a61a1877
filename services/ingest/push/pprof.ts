import type { TypedProfile } from '../../../profile/formats/imported.ts';
import { importDecodedPprof } from '../../../profile/formats/pprof-import.ts';
import type { Pprof, PprofSample } from '../../../profile/formats/pprof-read.ts';
import type { Labels } from '../../../profile/labels.ts';
import { sum } from '../../../profile/model.ts';
import type { LabelledRecording } from '../recording-store.ts';
import { SampleLabels } from './labels.ts';
import type { Allowance } from './limits.ts';

/** Who sent a profile. */
export interface Sender {
  service: string;
  labels: Labels;
}

/** Pyroscope splits a JVM's allocations by the event that reported them. An import of the same recording does not. */
const ALLOC_TYPES = ['alloc_in_new_tlab_bytes', 'alloc_outside_tlab_bytes', 'alloc_sample_bytes'];

/** Go's block profile repeats the waits of its mutex profile under the same names, so the two must not add up. */
const BLOCK_TYPES = new Map([
  ['lock', 'block_delay'],
  ['contentions', 'block_contentions'],
]);

/** How async-profiler writes the name of a thread in OTLP. */
const BRACKETED_THREAD = /^\[(.*) tid=\d{1,10}\]$/s;

function renamed(profile: TypedProfile, isGoBlock: boolean): TypedProfile {
  if (ALLOC_TYPES.includes(profile.type) && profile.unit === 'bytes') return { ...profile, type: 'alloc' };
  return { ...profile, type: (isGoBlock && BLOCK_TYPES.get(profile.type)) || profile.type };
}

/** Imports a profile as a file would be, but as one recording for each set of labels that its samples have. */
export function pprofRecordings(
  pprof: Pprof,
  sender: Sender,
  allowance: Allowance,
  isGoBlock = false,
): LabelledRecording[] {
  const sampleLabels = new SampleLabels(sender.labels);
  const samplesByLabels = new Map<Labels, PprofSample[]>();
  allowance.spend('profiles', 1);
  for (const sample of pprof.samples()) {
    const frames = sum(sample.locations.map((index) => pprof.locations[index].lines.length || 1));
    allowance.spend('samples', 1);
    allowance.spend('frames', frames * sample.values.length);
    allowance.spendOnLabels(sample.labels);
    const labels = sampleLabels.of(sample.labels);
    const thread = sample.labels.get('thread.name');
    if (typeof thread === 'string') sample.labels.set('thread', BRACKETED_THREAD.exec(thread)?.[1] ?? thread);
    if (!samplesByLabels.get(labels)?.push(sample)) samplesByLabels.set(labels, [sample]);
  }
  allowance.spend('profiles', Math.max(0, samplesByLabels.size - 1));

  return Array.from(samplesByLabels, ([labels, samples]) => {
    const { startMs, durationMs, profiles } = importDecodedPprof({
      ...pprof,
      *samples() {
        yield* samples;
      },
    });
    const functions = profiles.flatMap(({ profile }) => profile.functions);
    allowance.spend('characters in function names', sum(functions.map(({ name, file }) => name.length + file.length)));
    return {
      service: sender.service,
      labels: { ...labels, ...sender.labels },
      startMs,
      durationMs,
      profiles: profiles.map((profile) => renamed(profile, isGoBlock)),
    };
  });
}
