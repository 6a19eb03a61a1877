import { UserError } from '../../../profile/errors.ts';
import type { TypedProfile } from '../../../profile/formats/imported.ts';
import { importDecodedPprof, NEGATIVE_VALUES } from '../../../profile/formats/pprof-import.ts';
import type { Pprof, PprofSample } from '../../../profile/formats/pprof-read.ts';
import { typeRecipes } from '../../../profile/formats/pprof-types.ts';
import type { Labels } from '../../../profile/labels.ts';
import { sum } from '../../../profile/model.ts';
import { isSnapshot } from '../../../profile/profile-types.ts';
import type { PushedRecording } from './decoded.ts';
import type { Allowance } from './limits.ts';
import { SampleLabels } from './push-labels.ts';

/** Who sent a profile. */
export interface Sender {
  service: string;
  labels: Labels;
}

/** Go's block profile repeats the waits of its mutex profile under the same names, so the two must not add up. */
const BLOCK_TYPES = new Map([
  ['lock', 'block_delay'],
  ['contentions', 'block_contentions'],
]);

function renamed(profile: TypedProfile, isGoBlock: boolean): TypedProfile {
  return { ...profile, type: (isGoBlock && BLOCK_TYPES.get(profile.type)) || profile.type };
}

/** Imports a profile as a file would be, but as one recording for each set of labels that its samples have. */
export function pprofRecordings(
  pprof: Pprof,
  sender: Sender,
  allowance: Allowance,
  isGoBlock = false,
): PushedRecording[] {
  const sampleLabels = new SampleLabels(sender.labels);
  const samplesByLabels = new Map<Labels, PprofSample[]>();
  // A series of snapshots stands for a process. Labels that come and go within one would have its snapshots added up.
  const isSplit = !typeRecipes(pprof).recipes.some(({ type }) => isSnapshot(type));
  allowance.spend('profiles', 1);
  for (const sample of pprof.samples()) {
    const frames = sum(sample.locations.map((index) => pprof.locations[index].lines.length || 1));
    allowance.spend('samples', 1);
    allowance.spend('frames', frames * sample.values.length);
    allowance.spendOnLabels(sample.labels);
    const labels = sampleLabels.of(isSplit ? sample.labels : []);
    if (!samplesByLabels.get(labels)?.push(sample)) samplesByLabels.set(labels, [sample]);
  }
  allowance.spend('profiles', Math.max(0, samplesByLabels.size - 1));

  return Array.from(samplesByLabels, ([labels, samples]) => {
    const { startMs, durationMs, profiles, skipped } = importDecodedPprof({
      ...pprof,
      *samples() {
        yield* samples;
      },
    });
    // The reply to a push cannot say what was left out.
    if (skipped.length > 0) throw new UserError(NEGATIVE_VALUES);
    const functions = profiles.flatMap(({ profile }) => profile.functions);
    allowance.spend('characters in function names', sum(functions.map(({ name, file }) => name.length + file.length)));
    return {
      service: sender.service,
      labels: { ...labels, ...sender.labels },
      ofProcess: sender.labels,
      startMs,
      durationMs,
      profiles: profiles.map((profile) => renamed(profile, isGoBlock)),
    };
  });
}
