import { BatchStacks, tagsOfEntries, type Window } from '../../../profile/batch.ts';
import { UserError } from '../../../profile/errors.ts';
import type { Recording, Slice, TypedProfile } from '../../../profile/formats/imported.ts';
import { tagColumnsOf } from '../../../profile/formats/sample-tags.ts';
import { canonicalLabels, checkLabels, checkServiceName, type Labels, MODE_LABEL } from '../../../profile/labels.ts';
import { sum } from '../../../profile/model.ts';
import { DAY_MS } from '../../../profile/time.ts';
import type { Service } from '../../../store/services.ts';
import { MAX_CLOCK_LEAD_MS } from '../../../store/write/window-writer.ts';

/** A recording, and where it goes. Its slices' own labels yield to these. */
export interface LabelledRecording extends Recording {
  service: string;
  labels: Labels;
}

/** Windows that one upload may become. */
const MAX_UPLOAD_WINDOWS = 50_000;
/** A recording that starts this close to the end of retention could pass it while it is stored. */
const RETENTION_MARGIN_MS = 60_000;
const MAX_DURATION_MS = 366 * DAY_MS;

/** A recording's windows. Until `placeInTime`, each starts at its offset from the recording's start. */
export interface Part {
  recording: LabelledRecording;
  windows: Window[];
  firstOffsetMs: number;
}

export function keptDurationMs({ durationMs }: { durationMs: number }): number {
  return Math.min(MAX_DURATION_MS, Math.max(1, Math.ceil(durationMs)));
}

function windowsOf(typed: TypedProfile, recording: LabelledRecording, batchStacks: BatchStacks): Window[] {
  const { type, unit, period, profile, slices } = typed;
  const { stacks, counts, weights } = profile;
  if (!(Math.max(period, sum(counts)) <= 2 ** 40 && sum(weights) < 2 ** 63)) {
    throw new UserError(
      `The ${type} values add up to more than any profile can. If they are nanoseconds, set rate to 1000000000.`,
    );
  }
  if (stacks.length === 0) return [];
  const firstNode = batchStacks.size;
  const references = batchStacks.addTable(profile);
  const tags = batchStacks.liftTags(references, firstNode);
  const { durationMs } = recording;
  const whole = (): Slice => ({
    offsetMs: 0,
    durationMs,
    labels: {},
    stacks: [...stacks.keys()],
    counts,
    weights,
    ...typed.entries,
  });
  return (slices ?? [whole()]).map((slice) => {
    const labels = canonicalLabels({ ...slice.labels, ...recording.labels });
    // A label that the reader adds must not take a sender past the limit.
    const { [MODE_LABEL]: _mode, ...given } = labels;
    checkLabels(given);
    return {
      type,
      unit,
      period,
      labels,
      runStartMs: 0,
      startMs: slice.offsetMs,
      fallbackStartMs: 0,
      durationMs: keptDurationMs(slice),
      failedSamples: 0,
      stacks: Int32Array.from(slice.stacks, (index) => references[index]),
      counts: slice.counts,
      weights: slice.weights,
      tags: [
        ...tagsOfEntries(tags, slice.stacks),
        ...(slice.tagSets ? tagColumnsOf(typed.tagSets ?? [], slice.tagSets) : []),
      ],
      signals: slice.signals,
    };
  });
}

/** Checks recordings, and gives their windows, with the stacks of each service in one tree. */
export function checkedParts(recordings: LabelledRecording[]): { parts: Part[]; stacks: Map<string, BatchStacks> } {
  const profiles = recordings.flatMap((recording) => recording.profiles);
  if (
    sum(profiles.map(({ profile, slices }) => slices?.length ?? Math.sign(profile.stacks.length))) > MAX_UPLOAD_WINDOWS
  ) {
    throw new UserError(
      `The upload has more than ${MAX_UPLOAD_WINDOWS} sets of type, labels and time. Send it in parts.`,
      'too-large',
    );
  }
  const stacks = new Map<string, BatchStacks>();
  const parts = recordings.map((recording): Part => {
    checkServiceName(recording.service);
    const ofService = stacks.get(recording.service) ?? new BatchStacks();
    stacks.set(recording.service, ofService);
    const windows = recording.profiles.flatMap((profile) => windowsOf(profile, recording, ofService));
    return { recording, windows, firstOffsetMs: windows[0]?.startMs ?? 0 };
  });
  return { parts, stacks };
}

/** A recording moves as a whole or not at all, so that it keeps its timeline. */
export function placeInTime({ recording, windows }: Part, { windowsFromMs, windowDays }: Service): void {
  const nowMs = Date.now();
  const oldestMs = Math.max(windowsFromMs, nowMs - windowDays * DAY_MS + RETENTION_MARGIN_MS);
  const endingNowMs = nowMs - keptDurationMs(recording);
  const startMs = Math.floor(recording.startMs) || endingNowMs;
  const fits = startMs >= oldestMs && windows.every((window) => startMs + window.startMs <= nowMs + MAX_CLOCK_LEAD_MS);
  for (const window of windows) {
    window.fallbackStartMs = endingNowMs + window.startMs;
    // The writer moves a window that starts in 1970 to its fallback, and counts it as moved.
    window.startMs = fits ? startMs + window.startMs : 0;
  }
}
